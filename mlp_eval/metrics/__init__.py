"""The arithmetic behind the figures. It knows no task."""
