PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo docs test lint

demo: .venv/installed
	$(BIN)/olives demo

test: lint docs
	$(BIN)/pytest -n 2 --dist worksteal

docs: .venv/installed
	$(BIN)/mkdocs build --strict --quiet

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	$(BIN)/python -m pip install --quiet --no-deps romatch==0.1.2
	touch $@
