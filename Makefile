# Each target first makes .venv with the tested versions, if it is missing or out of date.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?= +experiment=sbert_glove

.PHONY: run test lint check-wheel

run: $(VENV)/.installed
	$(BIN)/python -m tasklab $(ARGS)

test: $(VENV)/.installed
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy tasklab hydra_plugins
	$(BIN)/lint-imports

check-wheel: $(VENV)/.installed
	scripts/check_wheel.sh $(BIN)/python

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
