"""Tables in and out: CSV, TSV, Excel, ODS and pasted ranges."""
