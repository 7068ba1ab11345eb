"""The registry and the folders of a workspace."""
