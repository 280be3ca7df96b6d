"""Reads the source of a PyTorch model, by following it symbolically. None of it is ever run."""
