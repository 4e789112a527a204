# @package _global_
# One-vs-rest against one-vs-one SVMs, untuned and after a wide search, by the paper's own measure.
question: >-
  Is one-vs-rest as accurate as one-vs-one once its SVMs are well tuned, as Rifkin and Klautau
  claim?
focus: [strategy, tune]
metric: accuracy

learner:
  grid:
    gamma: [0.03*scale, 0.1*scale, 0.3*scale, scale, 3*scale, 10*scale]
    C: [0.25, 1.0, 4.0, 16.0, 64.0, 256.0]

hydra:
  sweeper:
    params:
      dataset: [balance_scale, car, contraceptive, dna, ecoli, glass, letter, new_thyroid,
                optdigits, satimage, segment, soybean, vehicle, vowel, wine_quality_red, yeast]
      dataset.max_rows: 2000
      strategy: ovo,ovr
      learner: svm_rbf
      tune: none,grid
