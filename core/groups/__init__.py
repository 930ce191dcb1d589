"""Group statistics: rates, gaps and verdicts from counts."""
