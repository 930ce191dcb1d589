"""Files of each format to a table of cells."""
