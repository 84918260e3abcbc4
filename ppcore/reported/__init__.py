"""Results as papers report them, and their conversion to likelihoods."""
