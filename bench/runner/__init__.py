"""Cross-validation: running cells on an executor, and turning the results into records."""
