"""Fixes for a language model that decides: an instruction, masking, a correction, and erasure inside it."""
