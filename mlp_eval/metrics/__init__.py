"""Counts that add up across batches, and the ratios derived from them last."""
