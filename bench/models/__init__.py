"""One fitted model: preprocessing, the classifier, decisions, export and monitoring."""
