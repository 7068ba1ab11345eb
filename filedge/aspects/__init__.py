"""Observers of steps, behind the protocol of `protocol.py`."""
