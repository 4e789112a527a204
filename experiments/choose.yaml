# @package _global_
# A race on one dataset that ends in a recommendation. Add dataset=... to use another.
question: >-
  What should be shipped for this dataset?
search: race

hydra:
  sweeper:
    grids: # what search=grid runs instead
      - tune: grid
        strategy: ovo,ovr,ecoc,native
        learner: logistic,svm_rbf
        imbalance: none,class_weight,smote,threshold
      - {tune: grid, strategy: native, learner: forest, imbalance: "none,threshold"}
