PYTHON ?= python3
COMPOSE ?= docker compose
BIN := .venv/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PINS := pyproject.toml constraints.txt

.PHONY: run up test install install-all lint bench chaos constraints

run: install
	@exec $(BIN)/kenpin serve $(ARGS)

# The distributed deployment. See docs/operations.md.
up:
	@sh deploy/secrets.sh
	$(COMPOSE) build
	$(COMPOSE) up --detach --wait $(ARGS)
	@echo "The administrator's API key is in .env. Sign in once with this link:"
	@$(COMPOSE) exec -T gateway kenpin users link admin

test: .venv/installed-test
	$(BIN)/pytest $(ARGS)

install: .venv/installed

# Adds what only some tests need: PyTorch and the reference implementations. Several GB.
install-all: .venv/installed-test .venv/installed-oracles

lint: .venv/installed-lint node_modules/.bin/tsc
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	node_modules/.bin/tsc

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

chaos: .venv/installed-test
	$(BIN)/python -m benchmarks.chaos $(ARGS)

# Pins what is installed now. PyTorch's GPU libraries differ by platform and are pinned by PyTorch itself.
constraints:
	$(BIN)/python -m pip list --format=freeze --exclude-editable \
		| grep -viE '^(nvidia|cuda|triton|pip=|setuptools=)' > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Kenpin needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: $(PINS) | $(BIN)/python
	@echo "Installing Kenpin into .venv. This takes a minute or two." >&2
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(PIP_INSTALL) --editable .
	@touch $@

.venv/installed-%: .venv/installed
	$(PIP_INSTALL) --group $*
	@touch $@

node_modules/.bin/tsc: package.json
	npm install --no-package-lock --no-audit --no-fund
	@touch $@
