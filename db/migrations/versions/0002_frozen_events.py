"""Events now hold likelihoods and locked priors. No table changes, but 0.1.0 would ignore them."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        # The planner's statistics hold sample values, which erasing would not reach. Restating
        # the type drops those that it has.
        op.execute("ALTER TABLE participant_rows ALTER packed TYPE bytea")
        op.execute("ALTER TABLE participant_rows ALTER packed SET STATISTICS 0")
