# Linear model with a log link on 0 and 1.
estimator:
  _target_: bench.multiclass.LogLinearClassifier
  C: 1.0
grid:
  C: [0.01, 0.1, 1.0, 10.0, 100.0]
