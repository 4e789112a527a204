"""From a scorer's outputs to class scores, probabilities and decisions."""
