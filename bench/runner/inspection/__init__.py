"""Refitting a recommended cell to measure what its score depends on."""
