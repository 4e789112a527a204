"""Timers, table output and data that several benchmarks share. The tests import some of it too."""
