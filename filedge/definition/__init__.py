"""pipeline.yaml as frozen values: positions, graph, metadata and identity."""
