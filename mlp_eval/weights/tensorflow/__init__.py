"""Graphs of TensorFlow's operations: TensorFlow Lite files, and the graph models of TensorFlow.js."""
