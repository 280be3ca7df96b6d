"""Containers of arrays and objects, as JSON, npz, safetensors and pickles hold them."""
