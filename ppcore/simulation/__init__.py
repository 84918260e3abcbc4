"""The simulation of Brand et al. (2019), run through the product's own fitting and `replay`."""
