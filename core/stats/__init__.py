"""Intervals, counts, moments and the sampling design. Arrays in, arrays out."""
