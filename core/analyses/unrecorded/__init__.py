"""Groups that were not recorded: the estimates from their probabilities, side by side."""
