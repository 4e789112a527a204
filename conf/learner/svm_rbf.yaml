# Support vector machine with a Gaussian kernel.
estimator:
  _target_: sklearn.svm.SVC
  C: 1.0
  gamma: scale
calibrate: false # true adds probabilities, at the price of three more fits
grid:
  gamma: [0.3*scale, scale, 3*scale, 10*scale]
  C: [1.0, 10.0, 100.0] # last, so that its values share a kernel
space: # what a race moves along, beside the grid
  gamma: [0.03*scale, 0.1*scale, 0.3*scale, scale, 3*scale, 10*scale, 30*scale]
  C: [0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 1000.0]
  encoding: [dense, quantiles]
