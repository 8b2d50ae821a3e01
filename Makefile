# Each target makes its own virtual environment, so only Python 3.11 or later is needed.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# The tests already take a process for each core.
ONE_THREAD = OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1

.PHONY: demo test test-oldest lint reports manual

demo: $(VENV)/core
	$(BIN)/facebench run

test: $(VENV)/test
	$(ONE_THREAD) $(BIN)/python -m pytest -n auto --dist worksteal

# The tests again, on the oldest version of each dependency that pyproject.toml allows.
test-oldest: $(VENV)/oldest
	$(ONE_THREAD) $(VENV)/oldest-env/bin/python -m pytest -n auto --dist worksteal

reports: $(VENV)/opencv
	$(BIN)/python reports/build.py

# The generated page of options, and the output and pictures that the manual shows.
manual: $(VENV)/test
	$(BIN)/python tests/manual.py

lint: $(VENV)/test $(VENV)/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/test $(VENV)/lint $(VENV)/opencv: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$(@F)]"
	touch $@

$(VENV)/oldest: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv
	$(PYTHON) -m venv --clear $(VENV)/oldest-env
	$(BIN)/uv pip install --quiet --python $(VENV)/oldest-env --resolution lowest-direct --editable ".[test]"
	touch $@
