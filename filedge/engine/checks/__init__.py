"""Counting a file's rows, and passing or failing the file."""
