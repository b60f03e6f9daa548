"""A bundle's network as ONNX or StableHLO."""
