# @package _global_
# Costs from 3 to 100 classes, under both engines.
question: >-
  One-vs-one has more models, so is it larger and slower to predict, and yet faster to train
  when there are many classes, above all with kernels?
focus: [dataset.n_classes]

hydra:
  sweeper:
    params:
      strategy: ovo,ovr
      learner: logistic,svm_rbf
      engine: plain,fused
      cv: holdout
      cv.official: false
    grids:
      - {dataset: synthetic, dataset.n_rows: 4000, dataset.n_classes: "3,10,30,100"}
      # Here each class brings its own 380 training rows.
      - {dataset: letter, dataset.n_classes: "3,6,13,26", cv.test_fraction: 0.5}
