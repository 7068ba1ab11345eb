"""Running users' scripts in child processes."""
