"""What may leave the program. Every report, table file and saved audit passes through `filter.shareable`."""
