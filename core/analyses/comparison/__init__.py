"""How the findings changed from one audit to another."""
