# Linear regression on -1 and +1, with a small ridge.
estimator:
  _target_: sklearn.linear_model.RidgeClassifier
  alpha: 0.001
calibrate: false # true adds probabilities, at the price of three more fits
grid:
  alpha: [0.001, 1.0, 10.0, 100.0, 1000.0]
