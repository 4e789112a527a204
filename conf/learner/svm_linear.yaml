# Linear support vector machine, with the squared hinge loss.
estimator:
  _target_: sklearn.svm.LinearSVC
  C: 1.0
  max_iter: 10000
calibrate: false # true adds probabilities, at the price of three more fits
grid:
  C: [0.01, 0.1, 0.3, 1.0, 10.0]
space: # what a race moves along, beside the grid
  C: [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
  encoding: [sparse, splines]
