"""What a column's name suggests that it holds."""

import re
from functools import lru_cache

_PERSON = re.compile(
    r"(participant|subject|subj|sub|person|patient|respondent|worker|prolific|user|pp|ppt)"
    r"(id|pid|no|nr|num|number|code)?|id|pid|sid|responseid",
)


@lru_cache(4096)
def words_of(column: str) -> tuple[str, ...]:
    """Split a name such as trialNo, trial_no or trial.no2 into words, without its digits."""
    return tuple(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column).lower()))


def has_word(column: str, words: str) -> bool:
    """Say whether a name has one of these words, alone or as in "sites" or "siteid"."""
    pattern = rf"({'|'.join(words.split())})(s|id|no|nr|num|number|name|code)?"
    return any(re.fullmatch(pattern, word) for word in words_of(column))


def plain(column: str) -> str:
    """Return a name's letters alone, in lower case."""
    return "".join(words_of(column))


def names_people(column: str) -> bool:
    """R's `.id` says which of several stacked tables a row came from, so it is not one of these."""
    return column != ".id" and bool(_PERSON.fullmatch(re.sub(r"[\W_]", "", column.lower())))
