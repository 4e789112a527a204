# CatBoost's boosted symmetric trees. Needs the extra [boosters].
estimator:
  _target_: catboost.CatBoostClassifier
  iterations: 200
  learning_rate: 0.15
  depth: 6
  l2_leaf_reg: 1.0 # at its default of 3, a rare class is learnt slowly
  border_count: 64
  thread_count: 1
  verbose: false
  allow_writing_files: false
encoding: trees
grid:
  depth: [4, 6]
  l2_leaf_reg: [0.3, 3.0]
