"""From paths, and what is stated about them, to models."""
