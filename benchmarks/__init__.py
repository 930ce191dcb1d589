"""Evenhand beside its peers, in one run on the same work. `make bench` runs them all."""
