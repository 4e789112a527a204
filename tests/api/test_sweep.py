import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from bench.api.sweep import prepare_sweep
from bench.results.study import Study
from bench.runner.task import build_tasks
from bench.runner.task_state import TaskState
from bench.runner.trial import CellTermination
from bench.spec import cell
from bench.utils import plugins
from tests import support
from tests.runner import faulty_learners

LEARNER_OPTION = "estimator:\n  _target_: sklearn.linear_model.LogisticRegression\n  C: {}\n"
SAMPLER = """
from sklearn.base import BaseEstimator
from setting import SHIFT

class Sampler(BaseEstimator):
    def fit_resample(self, X, y):
        return X, (y + SHIFT) % 2
"""
FILE_OVERRIDES = "dataset=file dataset.path=mine.csv dataset.target=kind"


def run_sweep(line, on_tick=None):
    """Return the prepared sweep, and the records of the cells that it ran."""
    (plan,) = support.plan_command_line(f"cv.folds=2 workers=1 {line}")
    sweep = prepare_sweep(plan, Study("default"))
    return sweep, list(sweep.run(on_tick))


def read_active_records():
    return Study("default").read_records()[0]


def write_learner_option(directory, value):
    (directory / "conf/learner").mkdir(parents=True, exist_ok=True)
    (directory / "conf/learner/mine.yaml").write_text(LEARNER_OPTION.format(value))


def write_data(path, seed):
    X, y = support.make_class_blobs([20, 20, 20], seed=seed)
    pd.DataFrame(X).add_prefix("x").assign(kind=[f"k{k}" for k in y]).to_csv(path, index=False)


def test_sweep_fits_only_new_cells(working_directory):
    _, first = run_sweep("strategy=ovo,ovr decoder=auto,dag")
    assert sorted(record.status for record in first) == ["ok", "ok", "ok", "skipped"]
    sweep, new_records = run_sweep("strategy=ovo,ovr decoder=auto,dag,hamming")
    assert sorted(sweep.resumed, key=lambda r: r.cell) == sorted(first, key=lambda r: r.cell)
    assert [record.config["decoder"]["name"] for record in new_records] == ["hamming"] * 2


def test_sweep_retries_failed_and_timed_out_cells(working_directory, monkeypatch):
    faulty_learners.install_faulty_learner(working_directory)
    line = "learner=faulty learner.estimator.behavior=nothing,raise,wait"
    run_sweep("learner=faulty learner.estimator.behavior=nothing")
    _, records = run_sweep(
        f"{line} timeout_s=2", faulty_learners.ManualClock(monkeypatch).advance_while_blocked
    )
    assert [record.status for record in records] == ["failed", "timeout"]
    faulty_learners.release_blocked_jobs(working_directory)
    assert [record.status for record in run_sweep(line)[1]] == ["ok", "ok"]
    assert len(read_active_records()) == 3


def test_force_refits_and_archives_record_replaced_by_failure(working_directory):
    faulty_learners.install_faulty_learner(working_directory)
    faulty_learners.release_blocked_jobs(working_directory)
    line = "learner=faulty learner.estimator.behavior=raise"
    (_, [first]), (_, [second]) = run_sweep(line), run_sweep(f"{line} force=true")
    assert [r.finished for r in read_active_records()] == [second.finished] != [first.finished]
    (working_directory / "released").unlink()
    run_sweep(f"{line} force=true")
    assert [record.status for record in read_active_records()] == ["failed"]
    assert Study("default").read_records("outdated")[0] == [second]


def test_sweep_archives_record_of_edited_option_and_restores_it_after_revert(
    working_directory,
):
    write_learner_option(working_directory, 1)
    _, [first] = run_sweep("learner=mine")
    write_learner_option(working_directory, 0.01)
    sweep, [second] = run_sweep("learner=mine")
    assert (sweep.outdated, read_active_records()) == ([first], [second])
    write_learner_option(working_directory, 1)
    assert run_sweep("learner=mine")[1] == []
    assert read_active_records() == [first]


def test_sweep_keeps_record_of_overridden_value_after_option_edit(working_directory):
    write_learner_option(working_directory, 1)
    run_sweep("learner=mine")
    assert run_sweep("learner=mine learner.estimator.C=1")[1] == []
    write_learner_option(working_directory, 2)
    run_sweep("learner=mine")
    values = [r.config["learner"]["estimator"]["C"] for r in Study("default").records()]
    assert sorted(values) == [1, 2]


def test_sweep_outdates_record_of_older_numerics(working_directory, monkeypatch):
    run_sweep("")
    monkeypatch.setattr(cell, "NUMERICS", cell.NUMERICS + 1)
    _, new_records = run_sweep("")
    assert read_active_records() == new_records != []


def test_sweep_outdates_only_cells_on_changed_data(working_directory):
    write_data("mine.csv", seed=0)
    run_sweep(f"{FILE_OVERRIDES} strategy=ovo,ovr seed=0,1")
    _, iris_records = run_sweep("dataset=iris seed=0,1 dataset.max_rows=60")
    write_data("mine.csv", seed=1)
    sweep, new_records = run_sweep(f"{FILE_OVERRIDES} strategy=ecoc")
    assert len(sweep.outdated) == 4
    assert {record.cell for record in read_active_records()} == {
        record.cell for record in iris_records + new_records
    }
    assert len(Study("default").records()) == 3


def test_sweep_outdates_unplanned_cells_of_edited_dataset_option(working_directory):
    (working_directory / "conf/dataset").mkdir(parents=True)
    write_data("mine.csv", seed=0)
    option = "defaults: [file, _self_]\npath: mine.csv\ntarget: kind\ndrop: [{}]\n"
    (working_directory / "conf/dataset/mine.yaml").write_text(option.format("x0"))
    run_sweep("dataset=mine strategy=ovo,ovr")
    (working_directory / "conf/dataset/mine.yaml").write_text(option.format("x1"))
    _, new_records = run_sweep("dataset=mine strategy=ovo")
    assert read_active_records() == new_records


def test_sweep_resumes_moved_data_file_and_updates_its_path(working_directory):
    write_data("mine.csv", seed=0)
    run_sweep(FILE_OVERRIDES)
    (working_directory / "data").mkdir()
    (working_directory / "mine.csv").rename("data/mine.csv")
    assert run_sweep(FILE_OVERRIDES.replace("mine", "data/mine"))[1] == []
    assert Study("default").records()[0].config["dataset"]["path"].endswith("data/mine.csv")


@pytest.mark.parametrize("fraction", [0, 0.5, 0.999])
def test_sweep_refits_truncated_record(working_directory, fraction):
    _, [first] = run_sweep("")
    path = Study("default").get_record_path(first.cell)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    sweep, [second] = run_sweep("")
    assert sweep.damaged == [path]
    assert second.predictions == first.predictions


def test_manifest_keeps_latest_question_unless_all_cells_are_replanned(working_directory):
    def get_questions():
        return {Study("default").manifest().question.text}

    run_sweep("strategy=ovo,ovr question=First")
    before = {
        path: path.stat().st_mtime_ns for path in working_directory.glob("results/*/cells/*.json")
    }
    assert run_sweep("strategy=ovo question=Second")[1] == []
    assert get_questions() == {"Second"}
    run_sweep("strategy=ecoc")
    assert get_questions() == {"Second"}
    run_sweep("strategy=ovo,ovr,ecoc")
    assert get_questions() == {None}
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_interrupted_study_lists_missing_cells(working_directory):
    (plan,) = support.plan_command_line("cv.folds=2 workers=1 strategy=ovo,ovr,ecoc")
    with closing(prepare_sweep(plan, Study("default")).run()) as records:
        next(records)
    missing_labels = [entry.label for entry in Study("default").missing()]
    assert missing_labels == ["glass ovr logistic none", "glass ecoc logistic none"]
    run_sweep("strategy=ovo,ovr,ecoc")
    assert Study("default").missing() == []


def test_sweep_refits_only_cells_whose_custom_code_changed(working_directory, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("conf/imbalance").mkdir(parents=True)
    Path("conf/imbalance/mine.yaml").write_text("sampler: {_target_: shifting.Sampler}")
    Path("shifting.py").write_text(SAMPLER)
    scores = []
    for shift in ("0", "1 + 0"):  # in a module that the `_target_` module imports
        Path("setting.py").write_text(f"SHIFT = {shift}")
        sweep, new_records = run_sweep("dataset=iris imbalance=none,mine")
        scores += [r.metrics["accuracy"] for r in new_records if r.spec.imbalance.name == "mine"]
        for module in ("shifting", "setting"):  # as in a new process
            sys.modules.pop(module, None)
    assert (len(sweep.resumed), len(new_records)) == (1, 1)
    assert scores[0] > 0.9 and scores[1] < 0.1


def test_sweep_outdates_record_of_older_library_version(working_directory, monkeypatch):
    run_sweep("")
    monkeypatch.setattr(plugins, "_get_library_version", lambda package: "99")
    sweep, new_records = run_sweep("")
    assert len(sweep.outdated) == len(new_records) == 1


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"PK")])
def test_sweep_refits_record_with_missing_or_corrupt_arrays(working_directory, damage):
    _, [first] = run_sweep("")
    damage(next(working_directory.glob("results/default/cells/answers*")))
    _, [second] = run_sweep("")
    assert read_active_records()[0].predictions == second.predictions == first.predictions


def test_prepared_sweep_ignores_later_edits_of_config_and_data(working_directory):
    write_data("mine.csv", seed=0)
    write_learner_option(working_directory, 1)
    line = f"{FILE_OVERRIDES} learner=mine strategy=ovo,ovr cv.folds=2"
    expected = [record.predictions for record in support.evaluate_command_line(line)]
    sweep = prepare_sweep(support.plan_command_line(f"{line} workers=1")[0], Study("default"))
    write_data("mine.csv", seed=1)
    write_learner_option(working_directory, 1e-9)
    assert [record.predictions for record in sweep.run()] == expected


def test_race_continues_after_cell_with_nan_scores(working_directory):
    faulty_learners.install_faulty_learner(working_directory)
    line = "search=race dataset=iris learner=faulty learner.estimator.behavior=nothing,nan_scores"
    (plan,) = support.plan_command_line(
        f"{line} strategy=native imbalance=none workers=1 budget_s=600"
    )
    successful, failed, ensemble = prepare_sweep(plan).run()
    assert (failed.status, ensemble.members) == ("failed", {successful.cell: 1})
    assert "not numbers" in failed.message


def test_terminate_cell_prunes_despite_undefined_custom_metric():
    (plan,) = support.plan_command_line(
        "dataset=iris learner=lda metric=tests.runner.faulty_learners.score_complete_iris"
    )
    (task,) = build_tasks(plan.cells)
    state = TaskState(task)
    job = state.create_next_job()
    state.handle_outcome(job, job.work(job.data))
    assert len(state.terminate_cell(task.cells[0], CellTermination("pruned", "")).folds) == 1
