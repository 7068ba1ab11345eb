"""One module per kind of destination, behind the protocol of `protocol.py`."""
