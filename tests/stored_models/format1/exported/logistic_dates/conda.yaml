channels:
- conda-forge
dependencies:
- python=3.11.7
- pip<=23.2.1
- pip:
  - multiclass-bench==0.1.0
  - scikit-learn==1.9.1
  - imbalanced-learn==0.14.2
  - skops==0.16.0
  - numpy==2.4.6
  - scipy==1.17.1
  - numba==0.68.1
  - pandas==3.1.2
  - mlflow==3.19.0
name: mlflow-env
