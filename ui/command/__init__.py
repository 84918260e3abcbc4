"""The parts of the `ppass` command. Each imports only what it needs, so that it starts quickly."""

import sys

from ui.text.chain_text import printable


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)
