"""Wrappers that decode a model's scores to labels inside the counting pass."""
