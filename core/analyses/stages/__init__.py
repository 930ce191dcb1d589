"""Hiring stages: who passes each, and at which a gap arises."""
