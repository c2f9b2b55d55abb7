PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt
# The rules that find credentials take seconds to compile, which the first export would wait for.
COMPILE := $(BIN)/python -m compileall -q annotation memory studio \
	&& $(BIN)/python -c 'from memory.scrubbing.credentials import scanner; scanner()'

.PHONY: run test lint models

# make run ARGS="path/to/runs --port 9000"
run: .venv/has-app
	$(BIN)/cuebook serve $(ARGS)

# make test ARGS="-k search". There is a process to a core, so each gets one thread.
test: .venv/has-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --dist loadfile $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.12 ci --error-on-warnings
	$(BIN)/mypy

models: .venv/has-models

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Cuebook needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.13")'
	$(PYTHON) -m venv .venv

.venv/has-app: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Cuebook into .venv. This takes a minute or two, once."
	$(INSTALL) --editable .
	@$(COMPILE)
	@touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[dev]'
	@$(COMPILE)
	@touch $@ .venv/has-app

# torch comes first and alone, so that a build which is already installed is kept.
.venv/has-models: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) torch==2.13.0
	$(INSTALL) --editable '.[models]'
	@touch $@ .venv/has-app
