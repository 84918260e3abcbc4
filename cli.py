"""The `ppass` command."""

import os
import sys
from collections.abc import Sequence

from ppcore.errors import InputError
from ui.command import note, participant_files, run, study_tables
from ui.command.options import parser

_HINTS = {
    **study_tables.HINTS,
    **participant_files.HINTS,
    "surprising": "Give --surprising SIZE, or a --prior.",
    "sheet": "Give --sheet NAME.",
    "decimal": "Give --decimal point or --decimal comma.",
    "convert": "Give --convert to allow conversions between measures.",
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
