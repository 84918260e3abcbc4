"""One folder for each page, with the parts that only it has."""
