PYTHON ?= python3
BIN = .venv/bin
INSTALL = $(BIN)/pip install --quiet --constraint constraints.txt

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/oddspot demo

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

# Tests compare our loader with OpenCLIP's own model, which needs none of that package's dependencies.
.venv/.installed-dev: .venv/.installed
	$(INSTALL) --editable ".[dev]"
	$(INSTALL) --no-deps open_clip_torch
	touch $@
