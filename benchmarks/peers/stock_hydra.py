"""A sweep with Hydra's own multirun, in which each job logs one run to MLflow.

    python -m benchmarks.peers.stock_hydra MODULE [OVERRIDE ...]

`run_job(config)` of `benchmarks.peers.MODULE` evaluates a cell, and returns its metrics. Hydra is
started through its API, because `@hydra.main` of Hydra 1.3 crashes on Python 3.14.
"""

import sys
from importlib import import_module

import hydra
import mlflow
from hydra.core.global_hydra import GlobalHydra

TRACKING_URI = "sqlite:///mlflow.db"


def main():
    job_module, *overrides = sys.argv[1:]

    def run_and_log_job(config):
        metrics = import_module(f"benchmarks.peers.{job_module}").run_job(config)
        mlflow.set_tracking_uri(TRACKING_URI)
        with mlflow.start_run():
            mlflow.log_params(dict(config))
            mlflow.log_metrics(metrics)

    # Create the store now, or the workers would race to create it.
    mlflow.MlflowClient(TRACKING_URI).search_experiments()
    with hydra.initialize(config_path=None, version_base="1.3"):
        application = GlobalHydra.instance().hydra
        assert application is not None
        application.multirun(None, run_and_log_job, overrides)


if __name__ == "__main__":
    main()
