"""One package for each analysis."""
