PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup run test test-real lint

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

run: setup
	$(BIN)/so --help

test: setup
	$(BIN)/pytest -q -n auto

test-real: setup
	tests/real/run

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
