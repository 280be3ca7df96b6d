"""One model in several files, or in a folder."""
