"""The runs behind docs/evidence.md."""
