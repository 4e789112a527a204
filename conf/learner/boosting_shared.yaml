# Gradient boosting with one tree a round for all classes or code columns. It stops early.
estimator:
  _target_: bench.multiclass.SharedBoostingClassifier
  learning_rate: 0.15
grid:
  learning_rate: [0.15, 0.06]
  max_features: [0.6, 0.25]
  max_thresholds: [0.25, 1.0]
space: # what a race moves along, beside the grid
  l2_regularization: [4.0, 1.0]
