"""The gap among people who are alike in some columns."""
