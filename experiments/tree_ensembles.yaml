# @package _global_
# Forests and boosting, native and decomposed, from 3 to 50 classes.
question: >-
  Does any decomposition beat native forests and boosting, and from how many classes?
focus: [strategy, dataset.n_classes]

hydra:
  sweeper:
    params:
      dataset.max_rows: 2000
      strategy: native,ovo,ovr,ecoc
      learner: forest,boosting,boosting_shared
    grids:
      - dataset: [balance_scale, car, contraceptive, dna, ecoli, glass, letter, new_thyroid,
                  optdigits, satimage, segment, soybean, vehicle, vowel, wine_quality_red, yeast]
      - {dataset: letter, dataset.n_classes: "6,13"}
      - {dataset: synthetic, dataset.n_rows: 2000, dataset.n_classes: "5,15,50", cv.folds: 3}
