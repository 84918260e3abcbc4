"""The `ppass` console script: finds the app, in a wheel or a checkout, and runs its command."""

import sys
from importlib import import_module
from pathlib import Path


def main() -> int:
    packaged = Path(__file__).parent / "_app"
    sys.path.insert(0, str(packaged if packaged.is_dir() else packaged.parent.parent))
    return int(import_module("cli").main())
