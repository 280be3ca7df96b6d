"""Evaluation, prediction and comparison, and the one pass over the data that they share."""
