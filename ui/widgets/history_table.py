"""A question's history, as a table."""

from db.question import Question
from ui.text.history import history_rows
from ui.widgets.tables import text_table


def history_table(question: Question) -> None:
    rows = [
        {
            "Version": f"{row['Version']}\n{row['Fingerprint'][:8]}",
            "Change": f"{row['What']}\n{row['When (UTC)']} UTC, {row['Who']}"
            + (f"\nReason: {row['Why']}" if row["Why"] else ""),
        }
        for row in history_rows(question)[::-1]
    ]
    text_table(rows, "Every change, the latest first.")
