"""The parts of the Simulation lab page."""
