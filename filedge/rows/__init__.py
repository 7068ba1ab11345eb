"""Batches of rows, their types and their spellings."""
