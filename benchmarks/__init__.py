"""Evenhand beside its peers, in one run on the same work. `make bench` runs them all.

The figures in these modules are from the machine in docs/performance.md, with two threads and no other work.
"""
