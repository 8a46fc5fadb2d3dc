# Every target sets up what it needs, inside this folder.
# cocotb has no build for Python 3.15 yet, so .python-version names the release before it.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.tools/path:$(PATH)
# The tests run on every core already.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

.PHONY: demo test test-slow mutation lint docs figures bench setup simulators riscv browser

demo: setup
	.venv/bin/mnemogate demo -o out/demo

test: setup .venv/dev browser
	$(ONE_THREAD) .venv/bin/pytest -n auto --dist worksteal

test-slow: setup .venv/dev riscv
	$(ONE_THREAD) .venv/bin/pytest -n auto --dist worksteal -m slow

mutation: setup .venv/dev
	$(ONE_THREAD) .venv/bin/python -m tests.mutation

lint: .venv/dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

docs: .venv/dev
	NO_MKDOCS_2_WARNING=1 .venv/bin/mkdocs build --strict --quiet

figures: setup .venv/dev
	.venv/bin/python -m scripts.pages

bench: setup .venv/dev
	.venv/bin/mnemogate bench

setup: .venv/installed simulators

simulators:
	@sh scripts/install-tools.sh simulators

riscv:
	@sh scripts/install-tools.sh riscv

browser:
	@sh scripts/install-tools.sh browser

.venv/installed: pyproject.toml constraints.txt .python-version
	@$(PYTHON) -V 2>/dev/null | grep -q ' $(VERSION)\.' || \
		{ echo "mnemogate needs Python $(VERSION). Install it, or name it: make PYTHON=/path/to/python" >&2; exit 1; }
	test -x .venv/bin/pip$(VERSION) || $(PYTHON) -m venv --clear .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/dev: .venv/installed
	.venv/bin/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
