"""How a file relates to earlier ones."""
