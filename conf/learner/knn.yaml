# Five nearest neighbours.
estimator:
  _target_: sklearn.neighbors.KNeighborsClassifier
  n_neighbors: 5
grid:
  n_neighbors: [1, 3, 5, 11, 25]
space: # what a race moves along, beside the grid
  encoding: [dense, quantiles]
