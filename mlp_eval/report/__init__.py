"""Results as text, Markdown, JSON, CSV or HTML. Nothing here computes a metric."""
