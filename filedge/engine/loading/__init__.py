"""The session, picking new files, and loading them in groups."""
