"""Counting rows, and the counts that can be merged and saved."""
