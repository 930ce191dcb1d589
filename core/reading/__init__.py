"""From a file to typed rows, with an account of every row."""
