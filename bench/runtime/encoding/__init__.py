"""Encoding parsed rows as the feature matrix that a learner takes.

A column encoder has `columns`, the indices of its inputs, `n_outputs`, and `apply(X, texts)`. That
takes the attributes of `ParsedRows`, and returns a matrix of shape (n_rows, n_outputs).
`bench.models.preprocessing` fits the encoders.
"""
