"""The parts of the Add a study page."""
