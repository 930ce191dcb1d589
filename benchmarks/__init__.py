"""Evenhand beside its peers, in one run on the same work. `make bench` runs the races.

A benchmark is a module with `races(scale=1)`, which yields a `Race` for each comparison, or with `tables(scale=1)`,
which yields DataFrames of figures. `scale` multiplies the size of its work; tests/test_benchmarks.py passes 0.01.

The figures in these modules are from the machine in docs/performance.md, with two threads and no other work.
"""
