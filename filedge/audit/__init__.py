"""The Audit DB."""
