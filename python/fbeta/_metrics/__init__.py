"""Scores, intervals and thresholds, from rows or from counts."""
