"""Searchers, which select the next trial: the exhaustive grid and the time-limited race."""
