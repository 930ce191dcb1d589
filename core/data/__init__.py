"""Files to a table, and a table to rows; the limits; and all work on the disk or a cluster."""
