"""One module for each command that the engine carries out."""
