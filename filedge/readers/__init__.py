"""One module per file format, behind the protocol of `protocol.py`."""
