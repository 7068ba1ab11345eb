"""The databases that can hold an Audit DB, its tables, and their migrations."""
