# Linear discriminant analysis, shrunk a little so that constant columns do no harm.
estimator:
  _target_: sklearn.discriminant_analysis.LinearDiscriminantAnalysis
  solver: lsqr
  shrinkage: 0.0001
grid:
  shrinkage: [0.0001, 0.01, 0.1, 0.3, 0.7]
space: # what a race moves along, beside the grid
  encoding: [dense, quantiles]
