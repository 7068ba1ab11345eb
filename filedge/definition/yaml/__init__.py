"""Reading YAML with its positions, and writing it back with the least change."""
