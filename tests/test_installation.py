"""The package as users install it: from a wheel or a git URL, outside the checkout.

Nothing is downloaded. The new environment borrows its dependencies from the current one.
"""

import ast
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path

import pandas as pd
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
UV = [sys.executable, "-m", "uv", "--offline", "--no-cache"]


def run_command(*arguments, cwd):
    result = subprocess.run(arguments, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def repository(tmp_path):
    """A repository of the working tree, with its uncommitted changes."""
    directory = tmp_path / "repository"
    names = run_command("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), names.split("\0")):
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, directory / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-nm", "Add files"]):
        run_command(*git, *arguments, cwd=directory)
    return directory


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs_a_sweep(source, repository, tmp_path):
    prefix, working_directory = tmp_path / "environment", tmp_path / "work"
    venv.create(prefix, symlinks=True)
    site_packages = Path(sysconfig.get_path("purelib", vars={"base": prefix}))
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--python", prefix / "bin" / "python", "--no-build-isolation"]
    requirement = f"git+{repository.as_uri()}"
    if source == "wheel":
        run_command(*UV, "build", *options, "--out-dir", tmp_path / "dist", cwd=repository)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    run_command(*UV, "pip", "install", *options, "--no-deps", requirement, cwd=tmp_path)
    shutil.rmtree(repository)
    for path in (ROOT / "bench").rglob("*.nb[ic]"):  # saves compiling the same sources again
        (site_packages / path.relative_to(ROOT)).parent.mkdir(exist_ok=True)
        shutil.copy(path, site_packages / path.relative_to(ROOT))

    working_directory.mkdir()
    sweep = ["experiment=quickstart", "dataset=glass", "learner=lda", "strategy=ovo,ovr"]
    sweep += ["imbalance=none", "cv.folds=2", "workers=1"]
    run_command(prefix / "bin" / "bench", "run", *sweep, cwd=working_directory)
    summary = pd.read_csv(working_directory / "results/quickstart/summary.csv")
    assert summary.status.tolist() == ["ok", "ok"]
    assert (working_directory / "reports/quickstart/report.pdf").read_bytes().startswith(b"%PDF")
    script = "import bench; print(bench.__file__)"
    location = run_command(prefix / "bin" / "python", "-c", script, cwd=working_directory)
    assert Path(location).is_relative_to(site_packages)


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    requirements = [*project["dependencies"], *extras["dask"], *extras["boosters"]]
    declared = {canonicalize_name(Requirement(line).name) for line in requirements}
    modules = set()
    for path in (ROOT / "bench").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    undeclared = {
        module
        for module in modules - sys.stdlib_module_names - {"bench"}
        if not declared & set(map(canonicalize_name, providers.get(module, [module])))
    }
    assert not undeclared
