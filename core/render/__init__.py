"""Blocks to a PDF or to a terminal. Nothing here knows an analysis."""
