"""What the database exporters share."""
