"""Why groups differ: counterfactual representations, and the bias pairs that they show."""
