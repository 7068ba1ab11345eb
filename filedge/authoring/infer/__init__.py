"""From a sample to a pipeline's source, items and columns."""
