"""Built-in and user-defined metrics, computed from stored predictions."""
