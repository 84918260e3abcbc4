"""What tests share: reference values, and skipping that CI turns into failure."""

import json
import os
from pathlib import Path

import pytest

from ppcore import Estimate, Study

ROOT = Path(__file__).parent.parent


def reference(name):
    return json.loads((ROOT / "tests" / "reference" / name).read_text())


def need(available, what):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def shared_data(name):
    """Real data that belong to their authors, and so are kept beside the checkout."""
    path = ROOT.parent / "shared" / "data" / name
    need(path.exists(), f"../shared/data/{name}")
    return path


def studies_of(estimates, ses):
    pairs = enumerate(zip(estimates, ses, strict=True))
    return [Study(f"Study {i + 1}", Estimate(float(y), float(se))) for i, (y, se) in pairs]


def assert_within(summary, expected, sds):
    """Every field of `expected` agrees to `sds` posterior SDs."""
    expected = expected if isinstance(expected, dict) else expected._asdict()
    got = {name: getattr(summary, name) for name in expected}
    assert got == pytest.approx(expected, abs=sds * expected["sd"], rel=0)
