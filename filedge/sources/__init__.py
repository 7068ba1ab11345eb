"""Where files come from, what their names say, and the archive that keeps their bytes."""
