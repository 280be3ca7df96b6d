"""What the readers of weights and of data share."""
