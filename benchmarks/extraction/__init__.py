"""Extraction quality, on model-written and model-labelled conversations. See ../README.md."""
