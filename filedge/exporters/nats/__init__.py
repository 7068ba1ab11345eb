"""The `nats` exporter."""
