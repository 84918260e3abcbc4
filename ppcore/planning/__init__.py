"""Planning the next study with a chain's prior."""
