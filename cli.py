"""The `ppass` command."""

import argparse
import atexit
import errno
import gc
import io
import os
import sys
from collections.abc import Sequence

from ppcore.errors import InputError
from ui.command import note, participant_files, run, structure, study_tables
from ui.command.options import parser

_HINTS = {
    **study_tables.HINTS,
    **participant_files.HINTS,
    **structure.HINTS,
    "surprising": "Give --surprising SIZE, or a --prior.",
    "sheet": "Give --sheet NAME.",
    "decimal": "Give --decimal point or --decimal comma.",
    "convert": "Give --convert to allow conversions between measures.",
    "duplicates": "If these are different studies, give --allow-duplicates.",
}


def serve(options: argparse.Namespace) -> None:
    from db.connection import URL_VARIABLE, database_url
    from ui.serving import SIGN_IN_VARIABLE, database, server

    if options.sign_in:
        os.environ[SIGN_IN_VARIABLE] = "1"
    os.environ[URL_VARIABLE] = database_url(getattr(options, "database", None))
    database()  # a bad one is refused before serving
    from app import app

    server.serve(app, options.host, options.port, not options.no_browser)


def main(arguments: Sequence[str] | None = None) -> int:
    gc.set_threshold(50_000)  # by default, collecting garbage takes a tenth of the time of imports
    for stream in (sys.stdout, sys.stderr):
        # Windows would write redirected output in a code page that has no minus sign or Greek.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = parser().parse_args(arguments)
    if options.run in ("chain", "check", "plan"):  # with no database to close, they can just leave
        atexit.register(gc.freeze)
    try:
        status = (serve if options.run == "serve" else getattr(run, options.run))(options) or 0
        sys.stdout.flush()
        return status
    except InputError as error:
        note(str(error))
        if hint := _HINTS.get(error.field or ""):
            note(hint)
        return 2
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno != errno.EPIPE:
            note(f"The output is not complete: {error.strerror}.")
            return 2
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
