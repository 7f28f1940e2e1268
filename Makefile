PYTHON ?= python3
BIN := .venv/bin
RUNS ?= 1000

.PHONY: setup demo test test-real test-install test-model faults lint docs bench

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/so demo

test: setup
	$(BIN)/pytest -q -n auto

test-real: setup
	tests/real/run

test-install: setup
	tests/install

test-model: setup
	tests/model/run

faults: setup
	unshare --map-root-user --mount $(BIN)/python benchmarks/faults.py --runs $(RUNS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python scripts/reference.py
	$(BIN)/python scripts/capture_demo.py

bench: setup
	$(BIN)/python benchmarks/bench.py
