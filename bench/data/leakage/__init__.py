"""Detection of dependent rows, which inflate a score when they cross the folds."""
