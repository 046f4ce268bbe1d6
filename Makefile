PYTHON ?= python3
BIN := .venv/bin
# The tests need no GPU. Set TORCH=torch to take the newest release instead of the one they were run with.
TORCH ?= torch==2.13.0

# Packages are installed without bytecode, which is quicker as long as each module is compiled only on its first import.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check lint tools

demo: .venv/.base
	$(BIN)/simlayer demo

# Two test processes share the cores, and torch is many times slower with threads that have to wait for one.
test: .venv/.dev tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

# Lint, and the tests that are not marked slow.
check: lint tools
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The real programs that tests run. Each script skips what it cannot install here; the tests that need it then say so.
tools: .venv/.dev
	@for script in tests/setup/*.sh; do bash "$$script" || exit; done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("simlayer needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --no-compile '$(TORCH)' --editable '.[dev,train,web,gymnasium,ray]'
	@touch $@ .venv/.base
