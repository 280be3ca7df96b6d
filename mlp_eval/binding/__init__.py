"""Binds a model to data: every fact is settled here, or every open question is returned."""
