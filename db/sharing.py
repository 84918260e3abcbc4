"""Who a question is shared with: members with roles, and links for reviewers and classes."""

import secrets

import sqlalchemy as sa

from db import record
from db.access import (
    CLASS,
    LINK_COLUMNS,
    REVIEW,
    GuestLink,
    Role,
    Visitor,
    link_of,
    own_token,
    require,
)
from db.connection import Database
from db.tables import EventRow, LinkRow, MemberRow, UserRow
from ppcore.errors import InputError


class Sharing:
    """All of this is for a question's owners, except that a guest can read what is their own."""

    def __init__(self, database: Database, visitor: Visitor) -> None:
        self._database, self._visitor = database, visitor

    def members(self, question_id: str) -> dict[str, Role]:
        query = (
            sa.select(MemberRow.user_id, MemberRow.role)
            .join(UserRow)
            .where(MemberRow.question_id == question_id, ~UserRow.removed)
        )
        with self._database.reading() as connection:
            require(connection, self._visitor, question_id, Role.OWNER)
            return {row.user_id: Role(row.role) for row in connection.execute(query)}

    def set_role(self, question_id: str, user_id: str, role: Role | None) -> None:
        with self._database.writing() as connection:
            owner = require(connection, self._visitor, question_id, Role.OWNER)
            if owner and owner.id == user_id and role is not Role.OWNER:
                raise InputError("Only another owner can change your own role.")
            if not connection.scalar(
                sa.select(UserRow.id).where(UserRow.id == user_id, ~UserRow.removed)
            ):
                raise InputError("That person has no account here.")
            connection.execute(
                sa.delete(MemberRow).where(
                    MemberRow.question_id == question_id, MemberRow.user_id == user_id
                )
            )
            if role:
                connection.execute(
                    sa.insert(MemberRow).values(question_id=question_id, user_id=user_id, role=role)
                )

    def links(self, question_id: str, kind: str, closed: bool = False) -> list[GuestLink]:
        query = sa.select(*LINK_COLUMNS).where(
            LinkRow.question_id == question_id, LinkRow.kind == kind, LinkRow.closed == closed
        )
        with self._database.reading() as connection:
            require(connection, self._visitor, question_id, Role.OWNER)
            return [GuestLink(*row) for row in connection.execute(query.order_by(LinkRow.version))]

    def review_link(self, question_id: str, version: int, blind: bool) -> GuestLink:
        return self._create(question_id, REVIEW, version, blind, 0.0)

    def class_link(self, question_id: str, truth: float) -> GuestLink:
        """`truth` is on the analysis scale."""
        return self._create(question_id, CLASS, None, True, truth)

    def close(self, link: GuestLink) -> None:
        with self._database.writing() as connection:
            require(connection, self._visitor, link.question_id, Role.OWNER)
            same = (LinkRow.key == link.key) & (LinkRow.question_id == link.question_id)
            connection.execute(sa.update(LinkRow).where(same).values(closed=True))

    def own_link(self) -> GuestLink:
        with self._database.reading() as connection:
            return link_of(connection, self._visitor)

    def own_study(self, token: str) -> int | None:
        """Return the id of the study that was added through this link with `token`, if one was."""
        with self._database.reading() as connection:
            own = own_token(link_of(connection, self._visitor).key, token)
            return connection.scalar(sa.select(EventRow.sequence).where(EventRow.token == own))

    def _create(
        self, question_id: str, kind: str, version: int | None, blind: bool, truth: float
    ) -> GuestLink:
        with self._database.writing() as connection:
            require(connection, self._visitor, question_id, Role.OWNER)
            question = record.load(connection, question_id)
            pinned = question.as_of(version or question.version).version
            link = GuestLink(
                secrets.token_urlsafe(18), question_id, kind, pinned, blind, truth, False
            )
            connection.execute(sa.insert(LinkRow).values(link._asdict()))
            return link
