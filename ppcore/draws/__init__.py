"""Posterior draws: read them, fit a prior to them, or turn them into a study."""
