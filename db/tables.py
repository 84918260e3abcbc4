"""The database's tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import Double, ForeignKey, LargeBinary, String, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class QuestionRow(Base):
    __tablename__ = "questions"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    changed_at: Mapped[str] = mapped_column(String(32), index=True)
    title: Mapped[str] = mapped_column(Text)  # a copy of the record's, to search by


class EventRow(Base):
    """The primary key means that no database can hold two successors of one event."""

    __tablename__ = "events"
    __table_args__ = (UniqueConstraint("token", name="uq_events_token"),)

    question_id: Mapped[str] = mapped_column(ForeignKey("questions.id"), primary_key=True)
    sequence: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    kind: Mapped[str] = mapped_column(String(32))
    at: Mapped[str] = mapped_column(String(32))
    reason: Mapped[str] = mapped_column(Text)
    body: Mapped[str] = mapped_column(Text)
    private: Mapped[str] = mapped_column(Text)
    hash: Mapped[str] = mapped_column(String(64))
    token: Mapped[str | None] = mapped_column(String(64))  # makes a repeated request count once


class ParticipantRows(Base):
    """Outside the hashed events, which hold only a digest, so that they can be erased."""

    __tablename__ = "participant_rows"

    question_id: Mapped[str] = mapped_column(ForeignKey("questions.id"), primary_key=True)
    study: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    packed: Mapped[bytes] = mapped_column(LargeBinary)


class UserRow(Base):
    __tablename__ = "users"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    login: Mapped[str] = mapped_column(Text, unique=True)  # the name, without letter case
    name: Mapped[str] = mapped_column(Text)
    password: Mapped[str] = mapped_column(Text)  # an Argon2 hash, or empty if there is none
    is_admin: Mapped[bool]
    removed: Mapped[bool]


class MemberRow(Base):
    __tablename__ = "members"

    question_id: Mapped[str] = mapped_column(ForeignKey("questions.id"), primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"), primary_key=True)
    role: Mapped[int]


class LinkRow(Base):
    __tablename__ = "links"

    key: Mapped[str] = mapped_column(String(64), primary_key=True)
    question_id: Mapped[str] = mapped_column(ForeignKey("questions.id"))
    kind: Mapped[str] = mapped_column(String(32))
    version: Mapped[int]
    blind: Mapped[bool]
    truth: Mapped[float] = mapped_column(Double)
    closed: Mapped[bool]


class SessionRow(Base):
    __tablename__ = "sessions"

    digest: Mapped[str] = mapped_column(String(64), primary_key=True)
    user_id: Mapped[str] = mapped_column(ForeignKey("users.id"))
    expires: Mapped[float] = mapped_column(Double)


class InvitationRow(Base):
    """A one-time link that makes an account, or `resets` the password of one."""

    __tablename__ = "invitations"

    digest: Mapped[str] = mapped_column(String(64), primary_key=True)
    is_admin: Mapped[bool]
    invited_by: Mapped[str | None] = mapped_column(String(32))
    resets: Mapped[str | None] = mapped_column(String(32))
    expires: Mapped[float] = mapped_column(Double)
    label: Mapped[str | None] = mapped_column(Text)  # whom it is for, to tell it from the others


class AttemptRow(Base):
    """A failed sign-in, once for each name or address that it counts against."""

    __tablename__ = "attempts"

    subject: Mapped[str] = mapped_column(String(64), primary_key=True)
    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    at: Mapped[float] = mapped_column(Double)


class ArchivedRow(Base):
    """Outside the events, so that archiving changes no fingerprint."""

    __tablename__ = "archived_questions"

    question_id: Mapped[str] = mapped_column(ForeignKey("questions.id"), primary_key=True)


class DeletedRow(Base):
    """All that is left of a question. It lets the events go, and no restore undoes it."""

    __tablename__ = "deleted_questions"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
