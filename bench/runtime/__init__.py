"""Inference from raw rows to decisions, with NumPy as the only dependency.

A row passes through `parsing`, `encoding`, `scorers` and `decoding`, which `model.RuntimeModel`
chains. Every exported model holds a copy of this package, so it uses only relative imports.
"""
