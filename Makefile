PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: run test lint

run: $(VENV)/installed
	@"$(VENV)/bin/harness" run experiments.yaml -e recorded -e tumour -e stump -e sweep -e improve -e sums
	@"$(VENV)/bin/harness" run experiments.yaml -e sums --replay

test: $(VENV)/installed-dev
	"$(VENV)/bin/pytest" -n auto

lint: $(VENV)/installed-dev
	"$(VENV)/bin/ruff" check .
	"$(VENV)/bin/ruff" format --check .
	"$(VENV)/bin/mypy"

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv "$(VENV)"
	"$(VENV)/bin/python" -m pip install --quiet --disable-pip-version-check --editable .
	@touch "$@"

$(VENV)/installed-dev: $(VENV)/installed
	"$(VENV)/bin/python" -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	@touch "$@"
