"""Where a default onnxruntime session differs from the graph as written: it trusts names, fuses, and reuses buffers."""
