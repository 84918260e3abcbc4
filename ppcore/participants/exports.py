"""What Qualtrics and jsPsych put in their files besides people's responses."""

import re

import numpy as np

from ppcore.errors import InputError
from ppcore.numerics import Flags
from ppcore.participants.dataset import Column, Dataset
from ppcore.participants.names import plain
from ppcore.tables.sheets import Sheet

_QUALTRICS = {"responseid", "startdate", "enddate", "recordeddate", "ipaddress", "finished"}
# Each status of a response, as text and as its number.
_PREVIEWS = ("Survey Preview", "Survey Test", "Offline Survey Preview"), ("1", "2", "17")
_SPAM = ("Spam", "Survey Preview Spam", "Preview Spam", "Imported Spam"), ("8", "9", "12")


def without_questions(sheet: Sheet) -> tuple[Sheet, dict[str, str]]:
    """Qualtrics repeats the questions below the names, and may add a row of import ids."""
    top = [" ".join(cells).lower() for _, cells in sheet.rows[:2]]
    extra = next((i + 1 for i, text in enumerate(top) if '{"importid"' in text), 0)
    is_export = {"ResponseId", "ResponseID", "StartDate", "V1"} & set(sheet.header)
    extra = extra or bool(is_export and re.search("response ?id|start ?date", top[0]))
    if len(sheet.rows) == extra:
        raise InputError("The export has no responses.")
    questions = zip(sheet.header, sheet.rows[0][1] if extra else (), strict=False)
    return sheet._replace(rows=sheet.rows[extra:]), {name: text for name, text in questions if text}


def not_responses(dataset: Dataset) -> dict[str, Flags]:
    """Mark the rows to set aside, by reason."""
    found = {}
    if "trial_type" in dataset.columns:
        crosses = [
            column.holding(list(map(_is_fixation, column.levels)))
            for name, column in dataset.columns.items()
            if name in ("trial_type", "task", "test_part", "trial_part", "phase", "stimulus")
        ]
        found["a fixation screen"] = np.any(crosses, axis=0)
    columns = _by_plain_name(dataset)
    if status := columns.get("status") or columns.get("responsetype"):
        signs = len(_QUALTRICS & columns.keys())
        # Another file's "status" may be 1 or 2 as well.
        numbered = dataset.name_of("ResponseId") or signs > (0 if dataset.wordings.get("V1") else 2)
        for reason, (texts, numbers) in (
            ("a Qualtrics preview or test", _PREVIEWS),
            ("marked as spam by Qualtrics", _SPAM),
        ):
            found[reason] = status.matching(*texts, *(numbers if numbered else ()))
    return found


def _by_plain_name(dataset: Dataset) -> dict[str, Column]:
    """Older exports call their first columns V1, V2 and so on, and name them in the row below."""
    columns: dict[str, Column] = {}
    for name, column in dataset.columns.items():
        known = dataset.wordings.get(name, name) if re.fullmatch(r"V\d+", name) else name
        columns.setdefault(plain(known), column)
    return columns


def _is_fixation(level: str) -> bool:
    return re.sub(r"<[^<>]*>", "", level).strip().lower() in ("+", "fixation")
