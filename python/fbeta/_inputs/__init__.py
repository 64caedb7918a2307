"""Adapting and aligning users' containers for the core."""
