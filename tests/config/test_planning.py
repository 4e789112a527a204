import itertools

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.config.composer import Composer
from bench.config.expansion import expand_axes
from bench.config.hydra_instance import create_hydra
from bench.config.keywords import build_plans_from_keywords
from bench.config.overrides import format_override_value, parse_axes
from bench.runner.task import build_tasks
from bench.utils.config_groups import list_group_options
from bench.utils.errors import UserError
from tests.support import evaluate_command_line, plan_command_line


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def plan_configs(line):
    return [cell.config for plan in plan_command_line(line) for cell in plan.cells]


def test_globs_and_ranges_include_custom_options(working_directory):
    write_file(
        working_directory / "conf/learner/svm_mine.yaml", "estimator: {_target_: sklearn.svm.NuSVC}"
    )
    configs = plan_configs("learner=glob(svm_*) seed=range(3)")
    names = ("svm_linear", "svm_mine", "svm_poly", "svm_rbf")
    assert [(c["learner"]["name"], c["seed"]) for c in configs] == list(
        itertools.product(names, range(3))
    )


def test_override_applies_only_to_options_with_its_key():
    configs = plan_configs("strategy=ovo,ecoc strategy.length=10,20")
    assert [config["strategy"].get("length") for config in configs] == [None, 10, 20]
    configs = plan_configs("learner=logistic,tree learner.estimator.max_depth=2,4")
    assert [config["learner"]["estimator"].get("max_depth") for config in configs] == [None, 2, 4]


def test_command_line_overrides_sweep_of_experiment(working_directory):
    head = "# @package _global_\nhydra:\n  sweeper:\n    params:\n"
    write_file(
        working_directory / "experiments/a.yaml",
        f"{head}      strategy: [ovo, ovr]\n      +seed: 1,2",
    )
    write_file(working_directory / "experiments/b.yaml", f"{head}      learner: tree,knn,lda")
    assert {plan.study: len(plan.cells) for plan in plan_command_line("experiment=a,b")} == {
        "a": 4,
        "b": 3,
    }
    assert [config["seed"] for config in plan_configs("experiment=a ++seed=7")] == [7, 7]


def test_grids_form_union_with_shared_params(working_directory):
    sweeper = "{params: {seed: '1,2'}, grids: [{learner: tree}, {strategy: ovr, seed: 3}]}"
    write_file(
        working_directory / "experiments/a.yaml",
        f"# @package _global_\nhydra: {{sweeper: {sweeper}}}",
    )
    configs = [
        (c["learner"]["name"], c["strategy"]["name"], c["seed"])
        for c in plan_configs("experiment=a")
    ]
    assert configs == [("tree", "ovo", 1), ("tree", "ovo", 2), ("logistic", "ovr", 3)]


def test_override_can_apply_to_one_grid_only(working_directory):
    write_file(
        working_directory / "experiments/a.yaml",
        "hydra: {sweeper: {grids: [{learner: tree}, {seed: 1}]}}",
    )
    configs = plan_configs("experiment=a learner.estimator.C=2,3")
    assert [config["learner"]["estimator"].get("C") for config in configs] == [None, 2, 3]


def test_yaml_list_of_mappings_is_swept(working_directory):
    params = "{learner.estimator: [{C: 2, class_weight: {größe: 2}}, {C: 3}]}"
    write_file(
        working_directory / "experiments/a.yaml", f"\ufeffhydra: {{sweeper: {{params: {params}}}}}"
    )
    configs = [config["learner"]["estimator"] for config in plan_configs("experiment=a")]
    assert [(e["C"], e.get("class_weight")) for e in configs] == [(2, {"größe": 2}), (3, None)]


def test_every_learner_accepts_calibrate_key():
    (config,) = plan_configs("learner=logistic learner.calibrate=true")
    assert config["learner"]["calibrate"] is True


@pytest.mark.parametrize(
    ("group", "key", "signature"),
    [
        ("strategy", "code", "X, y, length, rng"),
        ("decoder", "rule", "scores, code"),
        ("imbalance", "treatment", "X, y, rng"),
        ("imbalance", "sampler", "X, y"),
        ("dataset", None, "rows=9"),
    ],
)
def test_parameters_of_custom_function_are_swept(
    working_directory, monkeypatch, group, key, signature
):
    monkeypatch.syspath_prepend(working_directory)
    module = f"custom_{group}_{key}"
    write_file(working_directory / f"{module}.py", f"def function({signature}, spread=1): ...")
    node = f"{{_target_: {module}.function}}"
    write_file(working_directory / f"conf/{group}/mine.yaml", f"{key}: {node}" if key else node)
    node_key = f"{group}.{key}" if key else group
    nodes = [c[group] for c in plan_configs(f"{group}=mine {node_key}.spread=2,3")]
    assert [(node[key] if key else node)["spread"] for node in nodes] == [2, 3]
    with pytest.raises(UserError, match=f"Did you mean {node_key}.spread"):
        plan_configs(f"{group}=mine {node_key}.sprad=2")


def test_length_applies_to_custom_design_only(working_directory, monkeypatch):
    monkeypatch.syspath_prepend(working_directory)
    write_file(
        working_directory / "custom_design.py", "def design(X, y, length, rng, spread=1): ..."
    )
    write_file(
        working_directory / "conf/strategy/mine.yaml", "code: {_target_: custom_design.design}"
    )
    configs = plan_configs("strategy=ovo,mine strategy.length=8,16 strategy.code.spread=2")
    assert [config["strategy"].get("length") for config in configs] == [None, 8, 16]
    with pytest.raises(UserError, match=r"parameter is strategy\.code\.spread"):
        plan_configs("strategy=mine strategy.spread=2")


def test_with_options_keeps_applicable_overrides(working_directory):
    write_file(
        working_directory / "conf/learner/mine.yaml",
        "estimator: {_target_: sklearn.svm.SVC, tol: '${seed}'}",
    )
    composer = Composer(create_hydra().config_loader)
    _, second = expand_axes(composer, parse_axes(["learner.estimator.C=2,3", "seed=5"], composer))
    tree = second.with_options(learner="tree", strategy="ecoc")
    assert "C" not in tree.resolve_config()["learner"]["estimator"]
    mine = second.with_options(learner="mine").resolve_config()["learner"]["estimator"]
    assert (tree.choices["strategy"], mine["C"], mine["tol"]) == ("ecoc", 3, 5)


@given(st.text(st.sampled_from("a ß,='\"\\${}[]~"), min_size=1, max_size=8))
def test_format_override_value_round_trips(composer, text):
    (combination,) = expand_axes(
        composer, parse_axes([f"question={format_override_value(text)}"], composer)
    )
    assert combination.resolve_config()["question"] == text


@pytest.fixture(scope="module")
def composer():
    return Composer(create_hydra().config_loader)


def test_keywords_need_no_quoting():
    (plan,) = build_plans_from_keywords({"learner__estimator__class_weight": {"a b,ß": 2}}, "")
    assert plan.cells[0].config["learner"]["estimator"]["class_weight"] == {"a b,ß": 2}


@pytest.mark.parametrize("file", ["conf/learner/bad.yaml", "experiments/bad.yaml"])
@pytest.mark.parametrize(
    "content", [b"a: " + b"[" * 600 + b"]" * 600, b"a: gr\xf6\xdfe", b"- a", b"a: [", b"3"]
)
def test_invalid_config_file_is_named_in_error(bench, working_directory, file, content):
    write_file(working_directory / file, "")
    (working_directory / file).write_bytes(content)
    result = bench("run", "experiment=bad" if "experiments" in file else "learner=bad")
    assert result.returncode == 2
    assert "bad.yaml" in result.stderr and len(result.stderr.splitlines()) < 6


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--strategy ovo", "strategy=VALUE"),
        ("--sed=3", "unrecognized"),
        ("--config-name nothing", "no config file nothing.yaml"),
        ("hydra/sweeper=basik", "Did you mean basic"),
        ("cv.fold=3 hydra/sweeper=basic", "Did you mean cv.folds"),
        ("learnr=tree --cfg job", "Did you mean learner"),
        ("dataset=file", "dataset.path has no value"),
        ("seed=interval(1,2)", "no fixed values"),
        ("seed=range(1000000000)", "over 100,000 cells"),
        ("study=${hydra:job.override_dirname}", "override_dirname"),
        pytest.param("seed=" + "[" * 3000 + "]" * 3000, "nested too deeply", id="deep"),
    ],
)
def test_invalid_command_line_gives_short_message(bench, line, message):
    result = bench("run", *line.split())
    assert result.returncode == 2
    assert message in result.stderr and len(result.stderr) < 500


def test_large_sweep_prints_size_before_planning(bench):
    result = bench("run", "seed=range(-1,2999)")
    assert result.stderr.startswith("Planning 3,000 cells")


@pytest.mark.parametrize("name", list_group_options("experiment"))
def test_every_experiment_has_cells_and_question(name):
    (plan,) = plan_command_line(f"experiment={name}")
    assert plan.study == name and plan.cells and plan.question.text.endswith("?")


def test_run_settings_do_not_change_cell():
    (one,), (other,) = (
        plan_command_line("workers=1 force=true study=x metric=mcc")[0].cells,
        plan_command_line("")[0].cells,
    )
    assert (one.config, one.slot) == (other.config, other.slot)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "strategy=ovo,ovx",
            "Did you mean ov.. Choose from: custom",
        ),
        ("learner=glob(zzz*)", "no cells"),
        ("seed=range(0)", "no cells"),
        ("learner=tree learner.estimator.C=1", "Unknown key 'learner.estimator.C'"),
        ("learner.C=3", "parameter is learner.estimator.C"),
        ("dataset=mine.csv", "dataset=file dataset.path=mine.csv"),
        ("cv.fold=3", "Did you mean cv.folds"),
        ("cv.folds=1", r"cv.folds must be an integer in \[2, "),
        ("metric=f1", "Choose from: accuracy"),
        ("report=no", "true or false"),
        ("strategy=ovo, ovr", "Cannot read 'strategy=ovo,'"),
        ("study=größe", "\"study='größe'\""),
        ("seed=range(2000) learner.estimator.C=range(2000)", "over 100,000 cells"),
        ("strategy=custom", "strategy.path=code.csv"),
        ("strategy=custom strategy.path=none.csv", "Cannot read the code"),
        ("strategy=custom strategy.matrix=[[1,1],[-1,1]]", "Column 2 of the code has no -1"),
        ("engine=fast", "fused or plain"),
        ("learner.estimator.C=-1", "'C' parameter"),
        ("learner.estimator._target_=nowhere.Thing", "Cannot import nowhere.Thing"),
    ],
)
def test_invalid_override_is_rejected_before_fitting(line, message):
    with pytest.raises(UserError, match=message):
        build_tasks(plan_command_line(line)[0].cells)


@pytest.mark.parametrize(
    "text",
    [
        "virginica,-1,-1,1\nsetosa,1,-1,-1\nversicolor,-1,1,-1\n",
        "\ufeffname;a;b;c\r\nsetosa; +1;-1;-1\r\nversicolor;-1;1;-1\r\n\r\nvirginica;-1;-1;1\r\n",
        ",0,1,2\nsetosa,1.0,-1.0,-1.0\nversicolor,-1.0,1.0,-1.0\nvirginica,-1.0,-1.0,1.0\n",
    ],
)
def test_code_file_matches_inline_matrix(working_directory, text):
    write_file(working_directory / "code.csv", text)
    (from_file,) = evaluate_command_line("dataset=iris strategy=custom strategy.path=code.csv")
    (inline,) = evaluate_command_line(
        "dataset=iris strategy=custom strategy.matrix=[[1,-1,-1],[-1,1,-1],[-1,-1,1]]"
    )
    assert from_file.status == "ok" and (from_file.code, from_file.predictions) == (
        inline.code,
        inline.predictions,
    )


def test_invalid_code_file_fails_only_its_cells(bench, working_directory):
    files = {
        "good.csv": "setosa,1,-1,-1\nversicolor,-1,1,-1\nvirginica,-1,-1,1",
        "short.csv": "setosa,1,-1\nversicolor,-1,1\nvirginica,-1,-1",
        "column.csv": "setosa,1,1\nversicolor,-1,1\nvirginica,-1,1",
        "twice.csv": "setosa,1,-1\nsetosa,-1,1\nvirginica,-1,-1",
        "ragged.csv": "setosa,1,-1\nversicolor,-1,1,1\nvirginica,-1,-1",
        "empty.csv": "",
    }
    for name, text in files.items():
        write_file(working_directory / name, text)
    cells = ["dataset=iris", "strategy=custom", f"strategy.path={','.join(files)}", "cv.folds=2"]
    result = bench("run", *cells, "report=false", "workers=1")
    assert result.returncode == 1
    table = pd.read_csv("results/default/summary.csv", index_col="strategy.path")
    assert sorted(table.index[table.status == "ok"]) == ["good.csv", "short.csv"]
    assert all(text.startswith(f"{path}: ") for path, text in table.message.dropna().items())
    assert table.message.count() == 4
    assert not [column for column in table if column.startswith("strategy.matrix")]


@pytest.mark.parametrize("key", ["grid", "space"])
@pytest.mark.parametrize(
    ("group", "option"),
    [("imbalance", "treatment: smote"), ("strategy", "code: ecoc"), ("decoder", "rule: vote")],
)
def test_planning_rejects_search_space_outside_learner(working_directory, group, option, key):
    write_file(working_directory / f"conf/{group}/mine.yaml", f"{option}\n{key}: {{k: [1, 3]}}")
    with pytest.raises(UserError, match=f"{group}=mine has the key {key}"):
        plan_command_line(f"{group}=mine tune=grid")
