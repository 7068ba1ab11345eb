"""The editor's four panes."""
