"""A draft pipeline, its inference and its runbook, with no screen."""
