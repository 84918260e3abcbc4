"""Archive and delete questions, within a transaction. `Store` decides who may."""

import sqlalchemy as sa

from db.tables import ArchivedRow, Base, DeletedRow, QuestionRow


def is_archived() -> sa.ColumnElement[bool]:
    return QuestionRow.id.in_(sa.select(ArchivedRow.question_id))


def set_archived(connection: sa.Connection, question_id: str, archived: bool) -> None:
    connection.execute(sa.delete(ArchivedRow).where(ArchivedRow.question_id == question_id))
    if archived:
        connection.execute(sa.insert(ArchivedRow).values(question_id=question_id))


def delete(connection: sa.Connection, question_id: str) -> None:
    """Remove a question from every table that the database has, whatever its format."""
    present = sa.inspect(connection).get_table_names()
    if DeletedRow.__tablename__ in present:
        connection.execute(sa.insert(DeletedRow).values(id=question_id))
    for table in reversed(Base.metadata.sorted_tables):
        if table.name in present and "question_id" in table.c:
            connection.execute(table.delete().where(table.c.question_id == question_id))
    connection.execute(sa.delete(QuestionRow).where(QuestionRow.id == question_id))
