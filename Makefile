# DATA is a folder with the yardstick's tasks, which docs/benchmarks.md describes. RACES picks some of the races.
DATA ?= ../shared/yardstick
BIN = .venv/bin

.PHONY: demo test lint bench

demo: .venv/.core
	$(BIN)/storecast demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev .venv-peers/.installed
	$(BIN)/python -m benchmarks $(DATA) $(RACES) --peers .venv-peers/bin/python

%/bin/pip:
	python3 -m venv $*

.venv/.core: pyproject.toml | .venv/bin/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | .venv/bin/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.core

.venv-peers/.installed: benchmarks/peers/requirements.txt | .venv-peers/bin/pip
	.venv-peers/bin/pip install --quiet --requirement $< --editable '.[cluster]'
	touch $@

.PRECIOUS: %/bin/pip
