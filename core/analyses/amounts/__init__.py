"""Pay, prices and scores with no threshold: their level, spread and errors in each group."""
