"""Run a sweep whose jobs another Hydra sweeper chooses, such as `hydra/sweeper=basic`.

A job can run in any process, or on any machine that shares the working directory. It saves its
record, and writes a job log that names its study and cells. After the last job, the launching
process reads the logs, and summarizes, reports and publishes each study once.
"""

import json
import math
import shutil
import sys
import uuid
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

from bench.api.observer import RunObserver
from bench.api.run import RunResult, finish_plan
from bench.api.sweep import prepare_sweep
from bench.config.app import ExternalSweep
from bench.results.metrics.registry import find_metric
from bench.results.study import Study
from bench.spec import Plan
from bench.utils.files import write_atomically

_LOGGED_SETTINGS = ("study", "metric", "report", "tracking_uri")


def run_external_sweep(sweep: ExternalSweep, observer: RunObserver) -> list[RunResult]:
    """Launch the jobs, and return a result for each study. Outputs are written also on errors."""
    runner = JobRunner()
    try:
        sweep.launch(runner.run_job)
    finally:
        is_interrupted = isinstance(sys.exception(), KeyboardInterrupt)
        results = runner.finish_studies(observer, summary_only=is_interrupted)
    return results


def _generate_log_directory() -> Path:
    return Path("results", ".hydra", f"jobs-{uuid.uuid4().hex}").absolute()


@dataclass(frozen=True)
class JobRunner:
    """Runs the jobs of one command. Hydra's launchers pickle it."""

    working_directory: Path = field(default_factory=Path.cwd)
    log_directory: Path = field(default_factory=_generate_log_directory)

    def run_job(self, plan: Plan) -> float:
        """Run or resume the job's plan, and return its best score.

        Without a score, return the worst infinity, because NaN stops Hydra's Optuna sweeper.
        """
        with chdir(self.working_directory):  # Hydra can change to the job's output directory
            sweep = prepare_sweep(plan, Study(plan.study))
            records = [*sweep.resumed, *sweep.run()]
            settings = {name: getattr(plan, name) for name in _LOGGED_SETTINGS}
            job_log = json.dumps({"plan": settings, "cells": list(sweep.planned)})
            write_atomically(self.log_directory / f"{uuid.uuid4().hex}.json", job_log)
        sign = find_metric(plan.metric).sign
        scores = [r.metrics[plan.metric] for r in records if plan.metric in r.metrics]
        return max(scores, key=lambda score: sign * score, default=-sign * math.inf)

    def finish_studies(self, observer: RunObserver, summary_only: bool = False) -> list[RunResult]:
        """Write the outputs of each study in the job logs, and delete the logs.

        With `summary_only`, write only summary.csv, and return no results.
        """
        job_logs = [json.loads(path.read_bytes()) for path in self.log_directory.glob("*.json")]
        shutil.rmtree(self.log_directory, ignore_errors=True)
        results = []
        for name, settings in {log["plan"]["study"]: log["plan"] for log in job_logs}.items():
            study = Study(name)
            if summary_only:
                study.write_summary()
                continue
            plan = Plan((), limits=study.manifest().limits, **settings)
            keys = {key for log in job_logs if log["plan"]["study"] == name for key in log["cells"]}
            results.append(finish_plan(plan, keys, observer))
        return results
