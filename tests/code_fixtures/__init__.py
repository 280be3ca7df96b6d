"""Random PyTorch programs as source text. See make_code_fixtures.py."""
