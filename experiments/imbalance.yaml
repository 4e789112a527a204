# @package _global_
# Treatments in both scopes, on imbalanced datasets and under a rising imbalance ratio.
question: >-
  With SVMs, does one-vs-one suffer less from imbalance than one-vs-rest? Does SMOTE beat
  repeating rows, and EasyEnsemble plain undersampling? Does moving the threshold get as much
  for almost nothing?
focus: [imbalance, scope, dataset.imbalance_ratio]

hydra:
  sweeper:
    params:
      dataset.max_rows: 1500
      strategy: ovo,ovr
      learner: svm_rbf
      imbalance: none,undersample,easy_ensemble,oversample,smote,class_weight,threshold
      imbalance.scope: binary,global
    grids:
      - dataset: [balance_scale, car, contraceptive, dna, ecoli, glass, new_thyroid,
                  shuttle, soybean, wine_quality_red, wine_quality_white, yeast]
      - dataset: optdigits,satimage,segment
        dataset.imbalance_ratio: 1,3,10,30
