import importlib
import inspect
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

from numba.core.dispatcher import Dispatcher

import bench.multiclass
from bench.multiclass.jit_cache import read_compiled_sources

HELPER_SOURCE = """
from bench.multiclass.compiled import compiled

@compiled()
def get_offset():
    return {}
"""
CALLER_SOURCE = """
from bench.multiclass.compiled import compiled
from bench.multiclass.helper import get_offset

@compiled("int64(int64)")
def add_offset(value):
    return value + get_offset()

print(add_offset(10), sum(add_offset.stats.cache_hits.values()))
"""


def test_jit_cache_recompiles_callers_of_an_edited_helper(tmp_path):
    package = tmp_path / "bench" / "multiclass"
    ignore = shutil.ignore_patterns("__pycache__", "bundle")
    shutil.copytree(Path(bench.__file__).parent, package.parent, ignore=ignore)
    (package / "__init__.py").write_text("")  # so that scikit-learn is not imported
    (package / "caller.py").write_text(CALLER_SOURCE)

    def run_caller(offset):
        (package / "helper.py").write_text(HELPER_SOURCE.format(offset))
        command = [sys.executable, "-B", "-c", "import bench.multiclass.caller"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert [run_caller(offset) for offset in (1, 1, 2)] == [["11", "0"], ["11", "1"], ["12", "0"]]


def test_jit_cache_key_covers_all_compiled_functions_and_constants():
    sources = read_compiled_sources()
    hashed_text = b"\n".join(sources.values()).decode()
    functions = {
        value.py_func
        for module in pkgutil.walk_packages(bench.multiclass.__path__, "bench.multiclass.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, Dispatcher)
    }
    assert len(functions) > 50
    for function in functions:
        assert Path(inspect.getfile(function)) in sources
        for name in function.__code__.co_names:
            if isinstance(function.__globals__.get(name), int | float | tuple):
                assert re.search(rf"^(\w+, )*{name}\b[\w, :]* = ", hashed_text, re.MULTILINE), name
