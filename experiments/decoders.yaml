# @package _global_
# Every decoder on the same fits, on 12 datasets.
question: >-
  Does summing confidences beat plain voting, how often do votes tie, and how do Hamming and
  Euclidean distance compare with the losses?
focus: [decoder]

hydra:
  sweeper:
    params:
      dataset: [car, ecoli, glass, letter, optdigits, satimage, segment, soybean, vehicle, vowel,
                wine_quality_red, yeast]
      dataset.max_rows: 1500
      learner: logistic,svm_rbf
    grids:
      - {strategy: ovo, decoder: "glob(*,exclude=auto)"}
      - {strategy: "ecoc,ecoc_sparse", decoder: "glob(*,exclude=[auto,vote,sum,fuzzy,dag])"}
