"""DETR ResNet-50 as an ONNX graph, written around the published weights without PyTorch."""
