"""File readers, and the detection of encodings, dialects, headers and footers."""
