"""The catalogue of public files, their cache and their download."""
