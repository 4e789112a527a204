"""The engines of kernel SVMs and nearest neighbors, whose models store training rows."""
