"""Scorers, and what they are made of: encoders, feature codes and heads."""
