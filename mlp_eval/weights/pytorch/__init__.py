"""PyTorch: its zip and legacy files, and whole pickled modules."""
