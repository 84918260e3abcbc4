"""What can be wrong with a database or a record."""

from ppcore import __version__
from ppcore.errors import InputError


class StorageError(InputError):
    """The database cannot be used as it is. Nothing was saved."""


class BrokenRecordError(InputError):
    """A stored event does not match its hash."""


class NewerReleaseError(InputError):
    """The record holds something that this release does not know."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"This record has {what:.80}, which release {__version__} does not know. Upgrade "
            "Posterior Passing to a newer release to open it."
        )
