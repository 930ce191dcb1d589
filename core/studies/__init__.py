"""The experiments of both papers, run by the product's own code."""
