"""Finding the structure of a sample, with no pipeline to go by."""
