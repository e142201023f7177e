PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install test system-check lint compiled

demo: .venv/installed
	$(BIN)/overheard demo

install: .venv/installed

test:
	$(MAKE) --no-print-directory --jobs 2 system-check lint compiled
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist worksteal

system-check:
	sh scripts/system-packages --check

lint: .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tests start hundreds of processes, and each would compile the source again where Python may write no cache.
compiled: .venv/installed-test
	$(BIN)/python -m compileall -q $(dir $(wildcard */__init__.py))
	$(BIN)/python -m overheard.running.warmup

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Overheard needs Python 3.11 or newer: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m overheard.running.warmup
	touch $@

.venv/installed-test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $@ .venv/installed
