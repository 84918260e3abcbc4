"""Events hold likelihoods and locked priors, which 0.1.0 would ignore. Invitations get a label."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("invitations", sa.Column("label", sa.Text))
    if op.get_bind().dialect.name == "postgresql":
        # The planner's statistics hold sample values, which erasing would not reach. Restating
        # the type drops those that it has.
        op.execute("ALTER TABLE participant_rows ALTER packed TYPE bytea")
        op.execute("ALTER TABLE participant_rows ALTER packed SET STATISTICS 0")
