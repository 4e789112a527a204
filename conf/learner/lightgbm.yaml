# LightGBM's boosted trees. Needs the extra [boosters].
estimator:
  _target_: lightgbm.LGBMClassifier
  n_estimators: 100
  learning_rate: 0.1
  num_leaves: 31
  min_child_samples: 5
  reg_lambda: 1.0 # without it the leaves of a rare class diverge
  verbose: -1
encoding: trees
grid:
  num_leaves: [7, 31, 63]
  colsample_bytree: [0.5, 1.0]
