# Gradient-boosted trees: one a round for each class or code column.
estimator:
  _target_: sklearn.ensemble.HistGradientBoostingClassifier
  early_stopping: false
  min_samples_leaf: 5
grid:
  learning_rate: [0.1, 0.04]
  max_leaf_nodes: [31, 8]
  l2_regularization: [0.0, 1.0]
