PYTHON ?= python3
BIN = .venv/bin
PIP_INSTALL = -m pip install --quiet --constraint constraints.txt
LOWEST ?= .venv-lowest

.PHONY: demo test lint wheel lowest

demo: .venv/.installed
	$(BIN)/oddspot demo

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The development packages hide faults, by adding modules and by capping versions. This uses oddspot without them.
wheel:
	set -e; place="$$(mktemp -d)"; trap 'rm -rf "$$place"' EXIT; unset PYTHONPATH; \
	$(PYTHON) -m venv "$$place/venv"; \
	"$$place/venv/bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$$place" .; \
	"$$place/venv/bin/python" $(PIP_INSTALL) --no-compile "$$place"/oddspot-*.whl; \
	cd "$$place"; venv/bin/python "$(CURDIR)/.ci/use_installed.py"

# The tests, with each run-time dependency at its lower bound. `make lowest TESTS=tests/images` runs some of them.
lowest: $(LOWEST)/.installed
	$(LOWEST)/bin/pytest $(TESTS)

# $(1) is an environment's bin folder, and $(2) has further options for pip.
# Tests compare our loader with OpenCLIP's own model, which needs none of that package's dependencies.
# adeval brings opencv-python, which writes its own release over the files of the OpenCV that oddspot asks for.
define install-dev
	$(1)/python $(PIP_INSTALL) $(2) --editable ".[dev]"
	$(1)/python $(PIP_INSTALL) $(2) --no-deps open_clip_torch
	$(1)/python -m pip uninstall --quiet --yes opencv-python
	$(1)/python $(PIP_INSTALL) $(2) --no-deps --force-reinstall opencv-python-headless
endef

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python $(PIP_INSTALL) --editable .
	touch $@

.venv/.installed-dev: .venv/.installed
	$(call install-dev,$(BIN))
	touch $@

# The bounds go in as constraints, so pip stops with an error if a development package needs more.
$(LOWEST)/.installed: pyproject.toml constraints.txt .ci/lowest_versions.py
	$(PYTHON) -m venv $(LOWEST)
	$(PYTHON) .ci/lowest_versions.py > $(LOWEST)/lowest.txt
	$(call install-dev,$(LOWEST)/bin,--no-compile --constraint $(LOWEST)/lowest.txt)
	touch $@
