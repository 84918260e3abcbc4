"""The `ppass` command."""

import os
import sys
from collections.abc import Sequence

from ppcore.errors import InputError
from ui.command import note, run
from ui.command.options import parser

_HINTS = {
    "control": "Give --control LEVEL.",
    "ids": "Give --same-ids, or --ids-restart-in file.",
    "success": "Give --success VALUE.",
    "reference": "Give --reference VALUE.",
    "surprising": "Give --surprising SIZE, or a --prior.",
    "map": "Give --map COLUMN=FIELD for each column to be told, or COLUMN= to ignore one.",
    "sheet": "Give --sheet NAME.",
    "decimal": "Give --decimal point or --decimal comma.",
    "convert": "Give --convert to allow conversions between measures.",
    "treatment": "Give --treatment NAME.",
    "weights": "Give --map COLUMN= to ignore them, or --map COLUMN=weight to discount the studies.",
    "duplicates": "If these are different studies, give --allow-duplicates.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    options = parser().parse_args(arguments)
    try:
        return getattr(run, options.run)(options) or 0
    except InputError as error:
        note(str(error))
        if hint := _HINTS.get(error.field or ""):
            note(hint)
        return 2
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
