"""Image files, alone or in a folder for each class."""
