"""Refitting a cell, converting it to the NumPy runtime, and saving and loading it."""
