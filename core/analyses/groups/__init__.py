"""Whether groups are treated differently: rates, gaps and verdicts from counts."""
