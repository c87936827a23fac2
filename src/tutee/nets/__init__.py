"""Networks whose one forward pass runs under JAX, NumPy and the ONNX tracer."""
