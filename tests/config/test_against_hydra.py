"""Compare planning with Hydra's basic sweeper, and check Hydra's flags and callbacks."""

import logging
import os
from typing import ClassVar

import hydra
import pytest
from omegaconf import OmegaConf

from bench.config.app import ExternalSweep, plan_command_line
from bench.config.hydra_instance import create_hydra

FILES = {
    "conf/mine.yaml": """
        defaults: [config, _self_]
        seed: 4
        hydra: {sweeper: {params: {strategy: "ovo,ovr,ecoc"}}}""",
    "conf/learner/seeded.yaml": """
        estimator: {_target_: sklearn.svm.SVC, random_state: '${seed}', class_weight: {a: 1}}""",
    "conf/learner/steps.yaml": """
        estimator:
          _target_: sklearn.pipeline.make_pipeline
          _convert_: all
          _args_: [{_target_: sklearn.decomposition.PCA}, {_target_: sklearn.svm.SVC, C: 1}]""",
    "conf/learner/derived.yaml": "defaults: [svm_rbf, _self_]\nestimator: {C: 7}",
    "conf/strategy/rooted.yaml": "# @package _global_\nstrategy: {code: ovr}\ncv: {repeats: 3}",
    "conf/effort/low.yaml": "# @package _global_\ncv: {folds: 2}",
    "conf/effort/high.yaml": "# @package _global_\ncv: {folds: 9}",
    "elsewhere/learner/far.yaml": "estimator: {_target_: sklearn.svm.NuSVC}",
    "experiments/over.yaml": """# @package _global_
defaults: [{override /dataset: iris}]
learner: {estimator: {tol: 0.5}}
imbalance: {scope: global}
hydra: {sweeper: {params: {learner: "logistic,svm_rbf"}}}""",
}


@pytest.fixture(autouse=True)
def config_files(working_directory):
    for name, text in FILES.items():
        (working_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (working_directory / name).write_text(text)


def collect_plans(arguments):
    with plan_command_line(arguments) as planned:
        if not isinstance(planned, ExternalSweep):
            return planned
        plans = []
        planned.launch(plans.append)
        return plans


def collect_job_configs(arguments, config_name):
    configs = []

    def record_job(config):
        configs.append(OmegaConf.to_container(config, resolve=True))

    create_hydra().multirun(config_name, record_job, [*arguments, "hydra/sweeper=basic"])
    return configs


def select_comparable_keys(config):
    """Omit what planning adds or resolves: names, search spaces and the protocol of cv=auto."""
    ignored_keys = ("name", "grid", "space", "protocol", "official", "test_fraction")
    return {"seed": config["seed"]} | {
        group: {key: value for key, value in config[group].items() if key not in ignored_keys}
        for group in ("dataset", "strategy", "learner", "imbalance", "cv")
    }


@pytest.mark.parametrize(
    "line",
    [
        "learner=logistic,svm_rbf learner.estimator.C=0.1,10 imbalance.scope=global",
        "--config-name mine",
        "experiment=over dataset.max_rows=99",
        "strategy=ovo,rooted learner=seeded,derived seed=2",
        "learner=steps learner.estimator._args_.1.C=2,3",
        "learner=seeded +learner.estimator={class_weight:{b:2}}",
        pytest.param(
            "learner=seeded ~learner.estimator.random_state",
            marks=pytest.mark.skipif(
                hydra.__version__ == "1.4.0rc3", reason="its own sweeper cannot delete a key"
            ),
        ),
        "+learner.estimator.class_weight=[{a:1}],[{a:'x,y'},{b:2}]",
        "+effort=low,high",
        "+c=1,2 learner.estimator.C=${c}",
        "hydra.searchpath=[file://elsewhere] learner=far,tree",
        "+dataset.path=${hydra:runtime.cwd}/${hydra:runtime.choices.learner} learner=tree,knn",
    ],
)
def test_planned_cells_match_hydra_jobs(line):
    arguments = line.split()
    (plan,) = collect_plans(arguments)
    name = arguments.pop() if arguments[0] == "--config-name" and arguments.pop(0) else "config"
    expected = [select_comparable_keys(config) for config in collect_job_configs(arguments, name)]
    cells = [select_comparable_keys(cell.config) for cell in plan.cells]
    assert len(cells) == len(expected) and all(config in cells for config in expected)
    assert len({cell.slot for cell in plan.cells}) == len(cells)


@pytest.mark.parametrize("sweeper", ["bench", "basic"])
def test_now_interpolation_gives_one_study(sweeper):
    plans = collect_plans(["study=at-${now:%S.%f}", "seed=1,2", f"hydra/sweeper={sweeper}"])
    assert len({plan.study for plan in plans}) == 1


def test_config_dir_can_hold_primary_config(working_directory):
    (working_directory / "conf/mine.yaml").rename(working_directory / "elsewhere/mine.yaml")
    (plan,) = collect_plans(
        ["--config-dir", "elsewhere", "learner=far", "-m", "--config-name=mine"]
    )
    assert [cell.config["seed"] for cell in plan.cells] == [4, 4, 4]


@pytest.mark.parametrize(
    ("line", "expected_text"),
    [
        ("learner=tree learner.estimator.max_depth=3 --cfg job", "max_depth: 3"),
        ("learner=seeded seed=8 -c job -p learner --resolve", "random_state: 8"),
        ("--help", "learner: "),
        ("--hydra-help", "--config-name"),
        ("--info searchpath", "working directory"),
    ],
)
def test_info_flags_print_and_plan_nothing(line, expected_text, capsys, caplog, monkeypatch):
    caplog.set_level(logging.WARNING)  # both are restored: --info logs through the root logger
    monkeypatch.setattr(logging.root, "handlers", [])
    assert collect_plans(line.split()) == []
    assert expected_text in capsys.readouterr().out


class RecordingCallback:
    events: ClassVar[list] = []

    def on_multirun_start(self, config, **kwargs):
        self.events.append("start")

    def on_multirun_end(self, config, **kwargs):
        self.events.append(("end", config.seed, os.environ.get("MLFLOW_TRACKING_URI")))


def test_multirun_callbacks_and_environment_enclose_the_block(monkeypatch):
    monkeypatch.setattr(RecordingCallback, "events", events := [])
    callback = f"+hydra.callbacks.recorder._target_={__name__}.RecordingCallback"
    with plan_command_line([callback, "tracking_uri=sqlite:///other.db"]) as plans:
        events.append((len(plans), os.environ["MLFLOW_TRACKING_URI"]))
    assert events == ["start", (1, "sqlite:///other.db"), ("end", 0, "sqlite:///other.db")]
    assert "MLFLOW_TRACKING_URI" not in os.environ


def test_hydra_logging_is_configured_inside_the_block(capsys, caplog, monkeypatch):
    caplog.set_level(logging.WARNING)  # both are restored
    monkeypatch.setattr(logging.root, "handlers", [])
    with plan_command_line(["hydra/hydra_logging=default"]):
        logging.getLogger("example").info("running")
    assert "[HYDRA] running" in capsys.readouterr().out
