"""Concept erasure, counterfactual representations and the analyses built on them."""
