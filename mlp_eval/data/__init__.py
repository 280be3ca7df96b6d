"""A reader for each format of data. None knows a model, a class or a batch size."""
