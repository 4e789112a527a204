"""Fitted learners as arrays, and the functions that score rows with them."""
