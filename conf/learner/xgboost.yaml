# XGBoost's boosted trees. Needs the extra [boosters].
estimator:
  _target_: xgboost.XGBClassifier
  n_estimators: 100
  learning_rate: 0.15
  max_depth: 6
  min_child_weight: 0.05 # at its default of 1, a class of a few rows never gets a leaf
  reg_lambda: 1.0
encoding: trees
grid:
  max_depth: [3, 6, 9]
  colsample_bytree: [0.5, 1.0]
