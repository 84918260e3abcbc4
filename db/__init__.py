"""The stored record: an append-only, hash-linked sequence of events for each question."""
