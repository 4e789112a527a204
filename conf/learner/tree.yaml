# Decision tree.
estimator:
  _target_: sklearn.tree.DecisionTreeClassifier
  min_samples_leaf: 3
grid:
  criterion: [gini, entropy]
  min_samples_leaf: [1, 3, 10, 30]
