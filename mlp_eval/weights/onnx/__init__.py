"""ONNX graphs, as torch, tf2onnx and skl2onnx export them."""
