"""Accounts, invitations and sign-in. Only digests of tokens and hashes of passwords are stored."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import sqlalchemy as sa
from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from db.access import AccessError, User, Visitor, user_of
from db.connection import Database
from db.events import sha256
from db.tables import AttemptRow, InvitationRow, SessionRow, UserRow
from ppcore.errors import InputError
from ppcore.reported.entries import check_text

SESSION_DAYS, INVITATION_DAYS = 14, 7
SHORTEST_PASSWORD = 10
_DAY = 86_400
_ATTEMPT_MINUTES = 15
_HASHER = PasswordHasher()
_HASHING = threading.Semaphore(2)  # each hash takes 64 MB


class Invitation(NamedTuple):
    """A link that still works. Its `digest` names it, but cannot stand in for its token."""

    digest: str
    label: str
    is_admin: bool
    is_reset: bool
    expires: float


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def user(self, visitor: Visitor) -> User | None:
        with self._database.reading() as connection:
            return user_of(connection, visitor)

    def people(self, visitor: Visitor) -> list[User]:
        """Everyone who is signed in can see who else there is to share with."""
        query = sa.select(UserRow.id, UserRow.name, UserRow.is_admin).where(~UserRow.removed)
        with self._database.reading() as connection:
            user_of(connection, visitor)
            return [User(*row) for row in connection.execute(query.order_by(UserRow.login))]

    def first_invitation(self) -> str | None:
        """While there is no administrator, return a token that creates one."""
        with self._database.writing() as connection:
            if connection.scalar(sa.select(UserRow.id).where(UserRow.is_admin, ~UserRow.removed)):
                return None
            connection.execute(sa.delete(InvitationRow))
            return _invitation(connection, is_admin=True)

    def invite(self, visitor: Visitor, is_admin: bool = False, label: str = "") -> str:
        """`label` says whom it is for, in the list of invitations. They choose their own name."""
        check_text(label, "name", 60)
        with self._database.writing() as connection:
            admin = _administrator(connection, visitor)
            return _invitation(connection, is_admin, admin and admin.id, label=label.strip())

    def invitations(self, visitor: Visitor) -> list[Invitation]:
        """Return the invitations and reset links that still work, the newest first."""
        query = (
            sa.select(
                InvitationRow.digest,
                sa.func.coalesce(UserRow.name, InvitationRow.label, ""),
                InvitationRow.is_admin,
                InvitationRow.resets.is_not(None),
                InvitationRow.expires,
            )
            .outerjoin(UserRow, UserRow.id == InvitationRow.resets)
            .where(InvitationRow.expires > time.time())
            .order_by(InvitationRow.expires.desc())
        )
        with self._database.reading() as connection:
            _administrator(connection, visitor)
            return [Invitation(*row) for row in connection.execute(query)]

    def withdraw(self, visitor: Visitor, digest: str) -> None:
        with self._database.writing() as connection:
            _administrator(connection, visitor)
            gone = connection.execute(
                sa.delete(InvitationRow).where(InvitationRow.digest == digest)
            )
            if not gone.rowcount:
                raise InputError("That link had already been used or withdrawn.")

    def reset(self, visitor: Visitor, name: str) -> str:
        """End a person's password and sessions, and return a token that sets a new password."""
        with self._database.writing() as connection:
            admin = _administrator(connection, visitor)
            found = sa.select(UserRow.id).where(UserRow.login == _login(name), ~UserRow.removed)
            if (user_id := connection.scalar(found)) is None:
                raise InputError(f"There is nobody called '{name[:60]}'.")
            if admin and admin.id == user_id:
                raise InputError("Change your own password instead of resetting it.")
            _shut_out(connection, user_id)
            return _invitation(connection, False, admin and admin.id, resets=user_id)

    def remove(self, visitor: Visitor, user_id: str) -> None:
        """The name stays taken, since events carry it."""
        with self._database.writing() as connection:
            admin = _administrator(connection, visitor)
            if admin and admin.id == user_id:
                raise InputError("You cannot remove yourself.")
            _shut_out(connection, user_id, removed=True)

    def invited_name(self, token: str) -> str:
        """Return whose password a token resets, or "" if it makes a new account."""
        with self._database.reading() as connection:
            resets = _open_invitation(connection, token).resets
            return connection.scalar(sa.select(UserRow.name).where(UserRow.id == resets)) or ""

    def accept(self, token: str, name: str, password: str) -> str:
        """Use an invitation up, and return a session token."""
        name = self.invited_name(token) or " ".join(name.split())
        check_text(name, "name", 60)
        if not name or not name.isprintable():
            raise InputError("Give the name that your changes should carry.")
        hashed = _hashed(password)
        with self._database.writing() as connection:
            invitation = _open_invitation(connection, token)
            if user_id := invitation.resets:
                _set_password(connection, user_id, hashed)
            elif connection.scalar(sa.select(UserRow.id).where(UserRow.login == _login(name))):
                raise InputError("That name is taken.")
            else:
                user_id = secrets.token_hex(8)
                values = {"id": user_id, "login": _login(name), "name": name, "password": hashed}
                connection.execute(
                    sa.insert(UserRow).values(**values, is_admin=invitation.is_admin, removed=False)
                )
            connection.execute(
                sa.delete(InvitationRow).where(InvitationRow.digest == sha256(token))
            )
            return _session(connection, user_id)

    def sign_in(self, name: str, password: str, address: str) -> str:
        """Return a session token."""
        with self._proven(name, password, address) as (connection, user_id):
            return _session(connection, user_id)

    def change_password(self, visitor: Visitor, current: str, new: str, address: str) -> str:
        """End all of a person's sessions, and return the token of a new one."""
        if (user := self.user(visitor)) is None:
            raise AccessError("Without sign-in there is no password to change.")
        hashed = _hashed(new)
        wrong = "That is not your current password."
        with self._proven(user.name, current, address, wrong) as (connection, user_id):
            user_of(connection, visitor)
            _set_password(connection, user_id, hashed)
            return _session(connection, user_id)

    def sign_out(self, token: str) -> None:
        with self._database.writing() as connection:
            connection.execute(sa.delete(SessionRow).where(SessionRow.digest == sha256(token)))

    @contextmanager
    def _proven(
        self,
        name: str,
        password: str,
        address: str,
        refusal: str = "That name and password do not match.",
    ) -> Iterator[tuple[sa.Connection, str]]:
        """Yield a transaction in which the password holds, and its owner's id.

        An attempt is counted before it is checked, so none can race.
        """
        login = _login(name)
        limits = {
            sha256(key): most
            for key, most in (
                (f"both {address} {login}", 5),
                (f"name {login}", 50),
                (f"address {address}", 100),
            )
        }
        now, attempt = time.time(), secrets.token_hex(8)
        with self._database.writing() as connection:
            connection.execute(
                sa.delete(AttemptRow).where(AttemptRow.at < now - 60 * _ATTEMPT_MINUTES)
            )
            for subject, most in limits.items():
                if (
                    connection.scalar(
                        sa.select(sa.func.count()).where(AttemptRow.subject == subject)
                    )
                    or 0
                ) >= most:
                    raise AccessError(f"Too many failed attempts. Wait {_ATTEMPT_MINUTES} minutes.")
            connection.execute(
                sa.insert(AttemptRow), [{"id": attempt, "subject": s, "at": now} for s in limits]
            )
            user = connection.execute(
                sa.select(UserRow.id, UserRow.password).where(UserRow.login == login)
            ).first()
        wrong = AccessError(refusal)
        try:
            with _HASHING:  # an unknown name costs the same time as a known one
                _HASHER.verify((user and user.password) or _decoy(), password[:1000])
        except VerifyMismatchError:
            raise wrong from None
        assert user is not None
        with self._database.writing() as connection:
            if (
                connection.scalar(sa.select(UserRow.password).where(UserRow.id == user.id))
                != user.password
            ):
                raise wrong
            connection.execute(sa.delete(AttemptRow).where(AttemptRow.id == attempt))
            yield connection, user.id


def _hashed(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= 1000:
        raise InputError(f"The password needs from {SHORTEST_PASSWORD} to 1,000 characters.")
    with _HASHING:
        return _HASHER.hash(password)


@cache
def _decoy() -> str:
    return _HASHER.hash(secrets.token_urlsafe())


def _login(name: str) -> str:
    return " ".join(name.replace("\0", "").split()).casefold()[:200]


def _administrator(connection: sa.Connection, visitor: Visitor) -> User | None:
    user = user_of(connection, visitor)
    if user and not user.is_admin:
        raise AccessError("Only an administrator can do that.")
    return user


def _invitation(
    connection: sa.Connection,
    is_admin: bool,
    invited_by: str | None = None,
    resets: str | None = None,
    label: str = "",
) -> str:
    token, expires = secrets.token_urlsafe(32), time.time() + INVITATION_DAYS * _DAY
    values = {"is_admin": is_admin, "invited_by": invited_by, "resets": resets, "expires": expires}
    connection.execute(sa.insert(InvitationRow).values(digest=sha256(token), label=label, **values))
    return token


def _open_invitation(connection: sa.Connection, token: str) -> "sa.Row[bool, str | None]":
    live = (InvitationRow.digest == sha256(token)) & (InvitationRow.expires > time.time())
    row = connection.execute(
        sa.select(InvitationRow.is_admin, InvitationRow.resets).where(live)
    ).first()
    if row is None:
        raise AccessError("This link was used or withdrawn, or has expired. Ask for a new one.")
    return row


def _session(connection: sa.Connection, user_id: str) -> str:
    token, now = secrets.token_urlsafe(32), time.time()
    connection.execute(sa.delete(SessionRow).where(SessionRow.expires < now))
    connection.execute(
        sa.insert(SessionRow).values(
            digest=sha256(token), user_id=user_id, expires=now + SESSION_DAYS * _DAY
        )
    )
    return token


def _set_password(connection: sa.Connection, user_id: str, hashed: str) -> None:
    """Whoever signed in with the old one is signed out."""
    connection.execute(sa.update(UserRow).where(UserRow.id == user_id).values(password=hashed))
    connection.execute(sa.delete(SessionRow).where(SessionRow.user_id == user_id))


def _shut_out(connection: sa.Connection, user_id: str, removed: bool = False) -> None:
    _set_password(connection, user_id, "")
    connection.execute(sa.update(UserRow).where(UserRow.id == user_id).values(removed=removed))
    theirs = (InvitationRow.resets == user_id) | (InvitationRow.invited_by == user_id)
    connection.execute(sa.delete(InvitationRow).where(theirs))
