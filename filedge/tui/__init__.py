"""Screens and widgets over `authoring`."""
