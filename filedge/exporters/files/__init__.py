"""What the folder exporters share."""
