"""The database's tables. A change here needs a migration in `migrations/versions`."""

from sqlalchemy import ForeignKey, LargeBinary, String, Text, UniqueConstraint
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

REVISION = "0001"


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
