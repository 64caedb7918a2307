"""The release gate: comparing two models on all rows and on each slice."""
