"""The parts of the Next study page."""
