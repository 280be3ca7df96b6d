"""One reader for each format of saved model, and the step that orders and orients what they find."""
