# Where a race starts, in this order: what is cheap and often good comes first.
# fit_s is the usual time of one fit on 2,400 rows, 40 columns and 8 classes.
- {learner: boosting_shared, strategy: native, fit_s: 0.08}
- {learner: logistic, strategy: native, fit_s: 0.05, encoding: splines}
- {learner: svm_rbf, strategy: ovo, fit_s: 0.06, encoding: quantiles, parameters: {C: 3.0}}
- {learner: extra_trees, strategy: native, fit_s: 0.08, parameters: {max_features: 0.4}}
- {learner: svm_rbf, strategy: ovo, fit_s: 0.06, parameters: {C: 10.0}}
- {learner: svm_linear, strategy: ovr, fit_s: 0.05, parameters: {C: 0.3}}
- {learner: forest, strategy: native, fit_s: 0.08}
- {learner: lda, strategy: native, fit_s: 0.01, encoding: quantiles, parameters: {shrinkage: 0.1}}
- {learner: boosting_shared, strategy: ovr, fit_s: 0.1, parameters: {max_thresholds: 1.0}}
- {learner: svm_poly, strategy: ovo, fit_s: 0.08}
- {learner: knn, strategy: native, fit_s: 0.03}
- {learner: mlp, strategy: native, fit_s: 0.6, parameters: {hidden_layer_sizes: [64]}}
