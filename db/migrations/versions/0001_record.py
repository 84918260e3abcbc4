"""Questions with their events and participant rows, and who may see them."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "questions",
        sa.Column("id", sa.String(32), primary_key=True),
        sa.Column("changed_at", sa.String(32), nullable=False, index=True),
        sa.Column("title", sa.Text, nullable=False),
    )
    op.create_table(
        "events",
        sa.Column("question_id", sa.String(32), sa.ForeignKey("questions.id"), primary_key=True),
        sa.Column("sequence", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("at", sa.String(32), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("private", sa.Text, nullable=False),
        sa.Column("hash", sa.String(64), nullable=False),
        sa.Column("token", sa.String(64)),
        sa.UniqueConstraint("token", name="uq_events_token"),
    )
    op.create_table(
        "participant_rows",
        sa.Column("question_id", sa.String(32), sa.ForeignKey("questions.id"), primary_key=True),
        sa.Column("study", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("packed", sa.LargeBinary, nullable=False),
    )
    _create_access_tables()
    _forbid_changes_to_events()


def _required(**columns: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def _create_access_tables() -> None:
    short, digest, flag = sa.String(32), sa.String(64), sa.Boolean
    op.create_table(
        "users",
        sa.Column("id", short, primary_key=True),
        sa.Column("login", sa.Text, nullable=False, unique=True),
        *_required(name=sa.Text, password=sa.Text, is_admin=flag, removed=flag),
    )
    op.create_table(
        "members",
        sa.Column("question_id", short, sa.ForeignKey("questions.id"), primary_key=True),
        sa.Column("user_id", short, sa.ForeignKey("users.id"), primary_key=True),
        *_required(role=sa.Integer),
    )
    op.create_table(
        "links",
        sa.Column("key", digest, primary_key=True),
        sa.Column("question_id", short, sa.ForeignKey("questions.id"), nullable=False),
        *_required(kind=short, version=sa.Integer, blind=flag, truth=sa.Double, closed=flag),
    )
    op.create_table(
        "sessions",
        sa.Column("digest", digest, primary_key=True),
        sa.Column("user_id", short, sa.ForeignKey("users.id"), nullable=False),
        *_required(expires=sa.Double),
    )
    op.create_table(
        "invitations",
        sa.Column("digest", digest, primary_key=True),
        sa.Column("invited_by", short),
        sa.Column("resets", short),
        *_required(is_admin=flag, expires=sa.Double),
    )
    op.create_table(
        "attempts",
        sa.Column("subject", digest, primary_key=True),
        sa.Column("id", short, primary_key=True),
        *_required(at=sa.Double),
    )


def _forbid_changes_to_events() -> None:
    refusal = "BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END"
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
            "AS $$ BEGIN RAISE EXCEPTION 'the record is append-only'; END $$"
        )
        refusal = "FOR EACH ROW EXECUTE FUNCTION refuse_change()"
    for action in ("UPDATE", "DELETE"):
        op.execute(f"CREATE TRIGGER events_no_{action.lower()} BEFORE {action} ON events {refusal}")
