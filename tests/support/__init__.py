"""Oracles, input generators and scripts that the tests share."""
