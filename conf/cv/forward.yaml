# Each fold trains on the past and tests on what follows, along dataset.time or the data's date.
protocol: forward
folds: 5
repeats: 1
