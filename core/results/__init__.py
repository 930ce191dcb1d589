"""What an analysis gives: results, findings, and the blocks and charts that show them, as plain data."""
