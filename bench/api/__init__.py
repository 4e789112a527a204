"""The workflows that the command line and Python share, one module each.

A workflow returns a result, and reports progress to an observer that its caller passes. Only
`bench.compare` and `bench.choose` print, as documented. This file imports nothing, so that each
command pays only for its own imports.
"""
