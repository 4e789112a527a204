"""Loading of datasets: file readers, type inference, leakage detection and outer folds."""
