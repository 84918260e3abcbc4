"""Questions can be archived, or deleted. Only a deleted question's events may be removed."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_STILL_HERE = "NOT EXISTS (SELECT 1 FROM deleted_questions WHERE id = OLD.question_id)"


def upgrade() -> None:
    op.create_table(
        "archived_questions",
        sa.Column("question_id", sa.String(32), sa.ForeignKey("questions.id"), primary_key=True),
    )
    op.create_table("deleted_questions", sa.Column("id", sa.String(32), primary_key=True))
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse_deletion() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            f"IF {_STILL_HERE} THEN RAISE EXCEPTION 'the record is append-only'; END IF; "
            "RETURN OLD; END $$"
        )
        op.execute("DROP TRIGGER IF EXISTS events_no_delete ON events")
        refusal = "FOR EACH ROW EXECUTE FUNCTION refuse_deletion()"
    else:
        op.execute("DROP TRIGGER IF EXISTS events_no_delete")
        refusal = f"WHEN {_STILL_HERE} BEGIN SELECT RAISE(ABORT, 'the record is append-only'); END"
    op.execute(f"CREATE TRIGGER events_no_delete BEFORE DELETE ON events {refusal}")
