"""Finds files, runs the graph, joins and commits."""
