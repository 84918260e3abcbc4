"""The report: one list of blocks, written as HTML or as PDF."""
