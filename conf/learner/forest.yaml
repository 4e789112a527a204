# Random forest.
estimator:
  _target_: sklearn.ensemble.RandomForestClassifier
  n_estimators: 100
grid:
  max_features: [sqrt, 0.33, 0.6]
  min_samples_leaf: [1, 3, 8]
space: # what a race moves along, beside the grid
  n_estimators: [100, 300]
