# Python 3.14 if it is installed, as CatBoost has no later build, and otherwise python3.
# The latter is looked up outside this directory, where .python-version does not redirect it.
PRINT_PATH := -c 'import sys; print(sys.executable)' 2>/dev/null
PYTHON ?= $(or $(shell python3.14 $(PRINT_PATH) || (cd / && python3 $(PRINT_PATH))),python3)
IS_SUPPORTED = $(shell $(PYTHON) -c 'import sys; print(sys.version_info >= (3, 14) or "")' 2>/dev/null)
BIN := .venv/bin
# Wheels only, except for this project and two small pure-Python packages that publish none.
# Without bytecode, each new process compiles its imports wherever PYTHONDONTWRITEBYTECODE is set.
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --only-binary :all: \
	--no-binary multiclass-bench --no-binary antlr4-python3-runtime --no-binary baycomp

.PHONY: demo test test-next-hydra lint speed

demo: .venv/core
	$(BIN)/bench run experiment=quickstart

test: .venv/dev
	$(BIN)/pytest -q -n auto

test-next-hydra: .venv/dev
	$(INSTALL) --target .venv/next-hydra --prerelease allow 'hydra-core>=1.4.0rc3,<1.5' 'hydra-joblib-launcher>=1.4.0rc3'
	PYTHONPATH=$(CURDIR)/.venv/next-hydra $(BIN)/pytest -q -n auto tests/config tests/cli/test_run.py -k 'not submitit'

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

speed: .venv/dev
	$(BIN)/python -m benchmarks

.venv/dev: .venv/core
	$(INSTALL) --editable '.[dev]'
	touch $@

.venv/core: pyproject.toml
	$(if $(IS_SUPPORTED),,$(error Python 3.14 or later is required, and $(PYTHON) is older or missing. Pass one: make PYTHON=/path/to/python3.14))
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv
	$(INSTALL) --editable .
	touch $@
