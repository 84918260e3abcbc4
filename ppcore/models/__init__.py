"""The passing rules, and the one interface through which everything else reaches them."""
