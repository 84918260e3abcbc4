"""Who is asking, and what they may do. Every check reads the database, inside its transaction."""

import getpass
import time
from enum import IntEnum
from typing import NamedTuple

import sqlalchemy as sa

from db.events import sha256
from db.tables import LinkRow, MemberRow, QuestionRow, SessionRow, UserRow
from ppcore.errors import InputError

REVIEW, CLASS = "review", "class"


class AccessError(InputError):
    """The visitor may not do this."""


class Role(IntEnum):
    VIEWER = 1
    EDITOR = 2
    OWNER = 3


class Local(NamedTuple):
    """Whoever holds the database itself: the command line, or the app without sign-in."""

    name: str


class SignedIn(NamedTuple):
    """The bearer of a session token, which may be empty, expired or ended."""

    token: str


class Guest(NamedTuple):
    """The bearer of a review or class link."""

    key: str


type Visitor = Local | SignedIn | Guest


class User(NamedTuple):
    id: str
    name: str
    is_admin: bool


class GuestLink(NamedTuple):
    """A review link is pinned to `version`. `truth` is what a class's simulated studies find."""

    key: str
    question_id: str
    kind: str
    version: int
    blind: bool
    truth: float
    closed: bool


LINK_COLUMNS = [getattr(LinkRow, name) for name in GuestLink._fields]


def local_visitor(name: str | None = None) -> Local:
    try:
        return Local(name or getpass.getuser())
    except (KeyError, OSError):
        return Local("unknown")


def user_of(connection: sa.Connection, visitor: Visitor) -> User | None:
    """Return the account behind a visitor; None for the holder of the database."""
    if isinstance(visitor, Local):
        return None
    row = (
        isinstance(visitor, SignedIn)
        and connection.execute(
            sa.select(UserRow.id, UserRow.name, UserRow.is_admin)
            .join(SessionRow)
            .where(
                SessionRow.digest == sha256(visitor.token),
                SessionRow.expires > time.time(),
                ~UserRow.removed,
            )
        ).first()
    )
    if not row:
        raise AccessError("Sign in to continue.")
    return User(*row)


def link_of(connection: sa.Connection, visitor: Visitor) -> GuestLink:
    key = visitor.key if isinstance(visitor, Guest) else ""
    key = key if key.isascii() and key.isprintable() else ""
    row = connection.execute(sa.select(*LINK_COLUMNS).where(LinkRow.key == key)).first()
    if row is None or row.closed:
        raise AccessError("This link is not valid, or has been closed.")
    return GuestLink(*row)


def own_token(scope: str, token: str) -> str:
    """Return a write's token as it is stored: tied to the account or link that used it."""
    return sha256(f"{scope} {token}")


def _ownerless() -> sa.ColumnElement[bool]:
    owners = (
        sa.select(MemberRow.question_id)
        .join(UserRow)
        .where(MemberRow.role == Role.OWNER, ~UserRow.removed)
    )
    return QuestionRow.id.not_in(owners)


def visible_to(user: User | None) -> sa.ColumnElement[bool]:
    """Administrators stand in as owners only where there is none, as after a move from a laptop."""
    if user is None:
        return sa.true()
    shared = QuestionRow.id.in_(
        sa.select(MemberRow.question_id).where(MemberRow.user_id == user.id)
    )
    return shared | _ownerless() if user.is_admin else shared


def role_of(connection: sa.Connection, user: User | None, question_id: str) -> Role:
    """A question that is not shared with the user is refused just like one that does not exist."""
    if user is None:
        return Role.OWNER
    member = (MemberRow.question_id == question_id) & (MemberRow.user_id == user.id)
    role = connection.scalar(sa.select(MemberRow.role).where(member))
    unowned = sa.select(QuestionRow.id).where(QuestionRow.id == question_id, _ownerless())
    if user.is_admin and role != Role.OWNER and connection.scalar(unowned):
        return Role.OWNER
    if role is None:
        raise no_such_question(question_id)
    return Role(role)


def require(
    connection: sa.Connection, visitor: Visitor, question_id: str, role: Role
) -> User | None:
    if isinstance(visitor, Guest):
        raise AccessError("A link does not allow that.")
    user = user_of(connection, visitor)
    if role_of(connection, user, question_id) < role:
        raise AccessError(
            f"That needs the {role.name.lower()} role for this question. Ask its owner."
        )
    return user


def no_such_question(question_id: str) -> AccessError:
    return AccessError(f"There is no question with the id '{question_id[:40]}' that you can open.")
