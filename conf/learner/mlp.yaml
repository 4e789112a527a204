# Neural network with one hidden layer.
estimator:
  _target_: sklearn.neural_network.MLPClassifier
  hidden_layer_sizes: [32]
  solver: lbfgs
  alpha: 1.0
  max_iter: 300
grid:
  hidden_layer_sizes: [[32], [128]]
  alpha: [0.1, 1.0, 10.0]
space: # what a race moves along, beside the grid
  hidden_layer_sizes: [[32], [64], [128]]
  alpha: [0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
  encoding: [dense, quantiles]
