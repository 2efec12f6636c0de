PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-floors lint

demo: .venv/installed
	$(BIN)/deap-gsgp demo

test: .venv/installed-dev
	$(BIN)/python -m compileall -q deap_gsgp
	$(BIN)/pytest -n 2 --dist worksteal

# The same tests, with each dependency at the lowest version that pyproject.toml allows.
test-floors:
	$(PYTHON) -m venv --clear .venv/floors
	.venv/floors/bin/pip install --quiet \
		$$(sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\(.*\)",/\1==\2/p' pyproject.toml) --editable '.[dev]'
	.venv/floors/bin/pytest -n 2 --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy deap_gsgp
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed
