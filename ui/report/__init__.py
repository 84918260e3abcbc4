"""The report: one list of blocks, written as HTML, PDF or Word."""
