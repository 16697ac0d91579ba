PYTHON ?= python3
PIP = -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test test-slow lint bench

demo: .venv/.core
	cd examples/support && ../../.venv/bin/passbar eval

test: .venv/.dev
	.venv/bin/python -m compileall -q src
	.venv/bin/pytest -q -n auto -m "not slow"

test-slow: .venv/.dev
	.venv/bin/pytest -q -n auto -m slow

lint: .venv/.dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Each tool in a fresh environment of its own, installed as a user would.
bench:
	$(PYTHON) -m venv --clear .venv-bench && .venv-bench/bin/python $(PIP) .
	$(PYTHON) -m venv --clear .venv-peer && .venv-peer/bin/python $(PIP) pydantic-evals
	.venv-bench/bin/python bench/size.py passbar && .venv-peer/bin/python bench/size.py pydantic-evals
	.venv-peer/bin/python $(PIP) openai aiohttp
	.venv-bench/bin/python bench/compare.py .venv-peer/bin/python

.venv/.core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python $(PIP) --editable .
	touch $@

.venv/.dev: .venv/.core
	.venv/bin/python $(PIP) --editable ".[dev]"
	touch $@
