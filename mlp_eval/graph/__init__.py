"""A network as steps, the table of what a step can do, and how to run them."""
