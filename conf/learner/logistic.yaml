# Logistic regression.
estimator:
  _target_: sklearn.linear_model.LogisticRegression
  C: 1.0
  max_iter: 1000
grid:
  C: [0.01, 0.1, 1.0, 10.0, 100.0]
space: # what a race moves along, beside the grid
  C: [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0]
  encoding: [sparse, splines, quantiles]
