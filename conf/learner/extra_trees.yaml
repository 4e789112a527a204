# Extremely randomised trees.
estimator:
  _target_: sklearn.ensemble.ExtraTreesClassifier
  n_estimators: 100
grid:
  max_features: [sqrt, 0.4, 1.0]
  min_samples_leaf: [1, 2, 5]
space: # what a race moves along, beside the grid
  n_estimators: [100, 300]
