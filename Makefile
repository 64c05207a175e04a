PYTHON ?= python3
BIN := .venv/bin
OLD := .venv-oldest

.PHONY: demo test test-oldest lint api

demo: .venv/installed
	$(BIN)/fairweigh demo

# One thread a worker, since the tests' small arrays gain nothing from more.
test test-oldest: export OMP_NUM_THREADS = 1
test: .venv/installed-dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

# The tests that lean hardest on other libraries, with each of those at its floor.
OLDEST_TESTS ?= tests/checks tests/commands tests/common tests/data/test_column_reading.py \
	tests/data/test_dataset.py tests/demographics tests/files tests/images/test_decoding.py \
	tests/models tests/nn tests/report tests/text/test_encoder.py tests/auditing/test_audit.py \
	tests/auditing/test_explaining.py tests/auditing/test_segments.py tests/test_released_models.py
test-oldest: $(OLD)/installed
	$(OLD)/bin/pytest -q -n auto --maxprocesses 4 --dist worksteal $(OLDEST_TESTS)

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

$(OLD)/installed: pyproject.toml scripts/oldest_versions.py
	$(PYTHON) -m venv $(OLD)
	$(OLD)/bin/python scripts/oldest_versions.py > $(OLD)/floors.txt
	$(OLD)/bin/pip install -q --no-compile -r $(OLD)/floors.txt -e ".[test]"
	touch $@
