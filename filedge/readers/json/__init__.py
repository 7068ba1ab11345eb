"""NDJSON, and JSON arrays and documents."""
