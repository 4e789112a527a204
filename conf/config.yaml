defaults:
  - _self_
  - dataset: glass
  - strategy: ovo
  - decoder: auto
  - learner: logistic
  - imbalance: none
  - cv: auto
  - tune: none
  - executor: local
  - experiment: null
  - override hydra/sweeper: bench
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

# What every option of a group has.
dataset:
  n_classes: null
  imbalance_ratio: null
  max_rows: null
imbalance:
  scope: binary

seed: 0
engine: fused
metric: balanced_accuracy
costs: null # a CSV file of what each error costs; implies metric=cost
max_review: null # the largest fraction of rows to pass to a person

# Never part of a cell's identity.
study: null # the experiment's name, else "default"
question: null # what the report opens with
focus: null # the summary columns that the question is about
published: null # test errors from a paper, to show beside the measured ones
search: grid # or race, within budget_s
budget_s: 60
max_latency_us: null # limits on what is recommended, and on what a race tries
max_fit_s: null
max_model_mb: null
workers: null # as many as the machine can hold
timeout_s: null
force: false
tracking_uri: null # MLFLOW_TRACKING_URI, else mlflow.db in this directory
report: true

hydra:
  mode: MULTIRUN
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: results/.hydra/${now:%Y-%m-%d_%H-%M-%S}
  help:
    app_name: bench run
    template: |
      Run every combination of the given options, and report on them.

        bench run strategy=ovo,ovr,ecoc learner=logistic,svm_rbf dataset=glass imbalance=none,smote
        bench run experiment=quickstart

      == Options (group=option; `bench list` describes them) ==

      $APP_CONFIG_GROUPS
      == Values (key=value) ==

      $CONFIG
      `bench run --cfg job` shows a cell's config, and `--hydra-help` shows Hydra's own flags.
