"""Records of evaluated cells, their storage in a study, and the metrics that score them."""
