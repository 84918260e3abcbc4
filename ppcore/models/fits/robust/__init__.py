"""The robust rule's posterior, by quadrature on grids that follow it along the chain."""
