"""Results and records in plain words, for pages, reports and the command alike."""
