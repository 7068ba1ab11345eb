"""One module per kind of step, behind the protocol of `protocol.py`."""
