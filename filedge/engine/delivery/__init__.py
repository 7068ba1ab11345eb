"""All that touches a destination: the commit protocol, markers and recovery."""
