"""Scorers and their parts: text encoders, feature encodings and classifier heads."""
