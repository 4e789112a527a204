# @package _global_
# Random codes from 6 to 192 columns, beside the designed ones.
question: >-
  Does a longer code correct more errors and cost more, and does the gain end at some length?
focus: [strategy.length]

hydra:
  sweeper:
    params:
      dataset: letter,optdigits,soybean,vowel,yeast
      dataset.max_rows: 1500
      strategy: ecoc,ecoc_sparse,ecoc_hadamard,ecoc_bch,ecoc_tree,ecoc_forest,ovr
      strategy.length: 6,12,24,48,96,192
      learner: svm_rbf,tree
