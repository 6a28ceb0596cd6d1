"""Rewriting ONNX graphs so that they run faster."""
