"""Settles the facts about a model from options, file and data, or says which are missing."""
