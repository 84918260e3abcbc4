"""Events now hold likelihoods and locked priors. No table changes, but 0.1.0 would ignore them."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
