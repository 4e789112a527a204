# Support vector machine with a cubic kernel.
estimator:
  _target_: sklearn.svm.SVC
  kernel: poly
  degree: 3
  coef0: 1.0
  C: 1.0
  gamma: scale
calibrate: false # true adds probabilities, at the price of three more fits
grid:
  degree: [2, 3]
  C: [0.1, 1.0, 10.0, 100.0]
space: # what a race moves along, beside the grid
  degree: [2, 3, 4]
  encoding: [dense, quantiles]
