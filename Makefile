PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint api

demo: .venv/installed
	$(BIN)/fairweigh demo

# One thread a worker, since the tests' small arrays gain nothing from more.
test: export OMP_NUM_THREADS = 1
test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

api: .venv/installed-dev
	$(BIN)/python scripts/api_reference.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[dev]"
	touch $@ .venv/installed
