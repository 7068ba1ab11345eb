"""Taking batches of rows through the steps."""
