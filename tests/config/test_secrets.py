"""Secrets reach the user's code, and no file that bench writes."""

import json
import pickle
import shlex
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from sklearn.datasets import load_iris

from bench.api.packing.sanitization import Sanitizer, check_source
from bench.models.pipeline import build_classifier
from bench.results.study import Study
from bench.runner.task import build_tasks
from bench.spec.redaction import literal_secrets
from bench.utils.errors import UserError
from tests.support import plan_command_line

SECRET = "made up 7f3a"
MODULE = """
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

def load(api_token, **options):
    assert api_token.startswith("made"), "wrong token"
    return load_iris(return_X_y=True)

class Learner(GaussianNB):
    def __init__(self, api_key=None, var_smoothing=1e-9):
        super().__init__(var_smoothing=var_smoothing)
        self.api_key = api_key

    def fit(self, X, y):
        if not self.api_key.startswith("made"):
            raise RuntimeError(f"rejected {self.api_key}")
        return super().fit(X, y)
"""
RUN = ["run", "dataset=vault", "cv.folds=2", "workers=1", "strategy=native"]


@pytest.fixture(autouse=True)
def vault_options(working_directory, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("vault.py").write_text(MODULE)
    write_option("dataset", "_target_: vault.load\n")
    write_option("learner", "estimator:\n  _target_: vault.Learner\n")
    yield
    sys.modules.pop("vault", None)


def write_option(group, text):
    Path("conf", group).mkdir(parents=True, exist_ok=True)
    Path("conf", group, "vault.yaml").write_text(text)


def find_files_containing(text):
    paths = (path for path in Path().rglob("*") if path.is_file() and "conf" not in path.parts)
    return [path for path in paths if text.encode() in path.read_bytes()]


def test_command_line_secret_is_not_stored_and_can_be_supplied_later(bench, monkeypatch):
    assert bench(*RUN, f"dataset.api_token='{SECRET}'").returncode == 0
    assert Path("reports/default/report.html").exists() and Path("mlflow.db").exists()
    assert find_files_containing(SECRET) == []
    assert "1 already done" in bench(*RUN, "dataset.api_token=made-new", "report=false").stdout

    uri = f"sqlite:///{Path.cwd()}/mlflow.db"  # MLflow caches its stores by URI
    commands = [
        ["export", "default", "--out", "model", "--tracking-uri", uri],
        ["rerun", "default", "--workers", 1],
    ]
    for command in commands:
        result = bench(*command)
        assert result.returncode == 2 and "variable BENCH_DATASET_API_TOKEN" in result.stderr
    monkeypatch.setenv("BENCH_DATASET_API_TOKEN", SECRET)
    assert [bench(*command).returncode for command in commands] == [0, 0]
    stored_command = shlex.split(Study("default").records()[0].made.command)
    assert "1 already done" in bench(*stored_command[1:], "report=false").stdout
    assert find_files_containing(SECRET) == []


@pytest.mark.parametrize("sweeper", ["bench", "basic"])
def test_swept_secrets_reach_workers_and_are_masked_in_messages(bench, sweeper):
    write_option("dataset", "_target_: vault.load\napi_token: made-data-7f3a\n")
    cells = "learner=vault learner.estimator.api_key=made-7f3a,bad-7f3a report=false"
    bench(*RUN, *cells.split(), f"hydra/sweeper={sweeper}")
    messages = {record.status: record.message for record in Study("default").records()}
    assert messages.keys() == {"ok", "failed"} and "rejected ***" in messages["failed"]
    assert find_files_containing("-7f3a") == []


@pytest.mark.parametrize(
    ("line", "stored", "expected"),
    [
        ("dsn: ${oc.env:VAULT}", "${oc.env:VAULT}", "731904"),
        ("dsn: ${oc.env:VAULT,other}", "${oc.env:VAULT}", "731904"),
        ("dsn: ${oc.env:UNSET_VAULT,other}", "other", "other"),
        ("dsn: ${oc.decode:${oc.env:VAULT}}", "${oc.decode:${oc.env:VAULT}}", 731904),
        (
            "dsn: db://a:${.pin}@h/${seed}\npin: ${oc.env:VAULT}",
            "db://a:${oc.env:VAULT}@h/0",
            "db://a:731904@h/0",
        ),
        (
            "dsn: x ${.password}\npassword: a731904",
            "x ${oc.env:BENCH_DATASET_PASSWORD}",
            "x a731904",
        ),
        ("dsn: db://a:731904@h", "${oc.env:BENCH_DATASET_DSN}", "db://a:731904@h"),
        ("dsn: user=a password=731904", "${oc.env:BENCH_DATASET_DSN}", "user=a password=731904"),
        (
            "dsn: ${.pins.${.pin}}\npin: p${oc.env:VAULT}\npins: {p731904: b}",
            "${oc.env:BENCH_DATASET_DSN}",
            "b",
        ),
        (
            "dsn: {auth: [731904]}",
            {"auth": ["${oc.decode:${oc.env:BENCH_DATASET_DSN_AUTH_0}}"]},
            {"auth": [731904]},
        ),
        ("dsn: {max_tokens: 5, use_token: true}", *[{"max_tokens": 5, "use_token": True}] * 2),
    ],
)
def test_plan_stores_reference_and_resolves_it(line, stored, expected, monkeypatch):
    monkeypatch.setenv("VAULT", "731904")
    write_option("dataset", f"_target_: vault.load\n{line}\n")
    (cell,) = plan_command_line("dataset=vault")[0].cells
    assert cell.config["dataset"]["dsn"] == stored
    assert "731904" not in json.dumps(cell.config).replace("p731904", "")
    assert cell.resolve_references("dataset").dataset.loader["dsn"] == expected


def test_environment_value_stays_part_of_cell_key(monkeypatch):
    cells = []
    for value in ("1e-3", "10"):
        monkeypatch.setenv("PENALTY", value)
        cells += plan_command_line("learner.estimator.C='${oc.decode:${oc.env:PENALTY}}'")[0].cells
        assert float(value) == build_classifier(cells[-1]).estimator.C
    assert cells[0].compute_key("data", {}) != cells[1].compute_key("data", {})
    with pytest.raises(UserError, match=r"PENALTY gives learner\.estimator\.C another value"):
        build_classifier(cells[0])


def test_pack_resolves_data_path_only_with_data(bench, tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("data")
    load_iris(as_frame=True).frame.to_csv(directory / "iris.csv", index=False)
    monkeypatch.setenv("DATA", str(directory))
    (plan,) = plan_command_line(
        "dataset=file dataset.path=${oc.env:DATA}/iris.csv dataset.target=target"
    )
    Study("default").save_record(build_tasks(plan.cells)[0].create_record(plan.cells[0], "failed"))
    assert "not packed: DATA." in bench("pack").stdout
    assert f"The data is in {directory.name}/iris.csv" in bench("pack", "--data").stdout


def test_pickled_cell_carries_learner_values_only(monkeypatch):
    monkeypatch.setenv("VAULT", SECRET)
    line = "dataset=vault dataset.api_token=made-data learner=vault"
    content = pickle.dumps(
        plan_command_line(f"{line} learner.estimator.api_key=${{oc.env:VAULT}}")[0].cells[0]
    )
    monkeypatch.delenv("VAULT")
    literal_secrets.clear()
    assert (
        build_classifier(pickle.loads(content)).estimator.api_key == SECRET
        and b"made-data" not in content
    )


def test_pack_redacts_record_of_earlier_release(bench):
    (plan,) = plan_command_line("dataset=vault dataset.api_token=made-x")
    (task,) = build_tasks(plan.cells)
    record = task.create_record(plan.cells[0], "failed", message=f"rejected {SECRET}")
    secrets = {"api_token": SECRET, "password": 731904, "credentials": {"key": "k731904"}}
    arguments = [f"dataset.api_token='{SECRET}'", "+dataset.db={user:a,password:731904}"]
    record = record.with_config(record.config | {"dataset": record.config["dataset"] | secrets})
    record = record.with_provenance(command=shlex.join(["bench", "run", *arguments]))
    Study("default").save_record(record)
    assert "BENCH_DATASET_API_TOKEN" in bench("pack").stdout
    with zipfile.ZipFile("default.zip") as archive:
        content = b"".join(archive.read(n) for n in archive.namelist() if not n.endswith(".whl"))
    assert b"up 7f3a" not in content and b"731904" not in content


@pytest.mark.parametrize(
    "text",
    [
        "password: 731904",
        "password: correct horse 731904",
        "password: |\n  first\n  731904",
        "password:\n  >-\n  731904",
        "credentials:\n  user: ann\n  key: k731904",
        "db: {secret: [a, 731904]}",
        "token: ${oc.env:TOKEN,731904}",
        "# password: old 731904",
        "url: https://host/data?signature=731904",
        "hydra:\n  sweeper:\n    params:\n      +dataset.api_token: a,731904",
    ],
)
def test_redact_yaml_removes_secret(text):
    redacted = Sanitizer([]).redact_yaml("experiments/a.yaml", f"# Orders\nrows: 5\n{text}\n")
    assert "731904" not in redacted
    assert redacted.startswith("# Orders\n") and yaml.safe_load(redacted)["rows"] == 5


@pytest.mark.parametrize(
    "source",
    [
        "PASSWORD = 731904",
        "PASSWORD: str = 'correct horse'",
        "self.secret = '''\nlines\n'''",
        "CREDENTIALS = {'user': 'ann'}",
        "connect(password='a b')",
        "options = {'api_key': 'abc'}",
        "os.environ['API_TOKEN'] = 'abcdefgh'",
        "def load(rows, password: str = 'a b'): pass",
    ],
)
def test_check_source_rejects_secret_literal(source):
    with pytest.raises(UserError, match="line 2, seems to hold a secret"):
        check_source("a.py", f"f(pad_token='<pad>', password=None, auth=get())\n{source}".encode())
