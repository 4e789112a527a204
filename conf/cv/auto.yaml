# Stratified folds, unless dataset.split implies a holdout or dataset.time implies forward folds.
protocol: auto
folds: 5
repeats: 1
official: true
test_fraction: 0.25
