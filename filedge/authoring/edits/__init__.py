"""Edits, each a function from a draft to a new one."""
