"""Keras 2 and 3: whole models and weights-only files."""
