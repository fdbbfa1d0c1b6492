"""Replaying logs through calibrators, and comparing the results."""
