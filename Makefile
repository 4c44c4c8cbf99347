# Each target first makes .venv with the tested versions, if it is missing or out of date.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2
ARGS ?= +experiment=sbert_glove
# Nothing is compiled on installing, so without this each process would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install run test test-slow lint check-wheel reference pins demo

# `make install TORCH=cu126` takes that build of torch: also cpu, or auto to suit the driver.
install: $(VENV)/.installed$(TORCH)

run: $(VENV)/.installed
	$(BIN)/python -m tasklab $(ARGS)

test: $(VENV)/.installed
	$(PYTEST) --dist worksteal -m 'not slow'

test-slow: $(VENV)/.installed
	$(PYTEST) --dist loadfile -m slow

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy tasklab hydra_plugins
	$(BIN)/lint-imports

check-wheel: $(VENV)/.installed
	scripts/check_wheel.sh $(BIN)/python

reference: $(VENV)/.installed
	$(BIN)/python scripts/reference.py

pins: $(VENV)/.installed
	cd tests && OMP_NUM_THREADS=1 $(abspath $(BIN))/python -m golden.pins

# Writes the demo's machine side anew.
demo: $(VENV)/.installed
	mkdir -p build
	$(BIN)/python -m tasklab.benchmarks.demo > build/news.jsonl
	$(BIN)/tasklab generate build/news.jsonl -o build/demo.jsonl --mode continue --machine-only \
		--model openai-community/gpt2 --model distilbert/distilgpt2 \
		--model HuggingFaceTB/SmolLM2-135M-Instruct --raw --batch-size 50 \
		--min-tokens 170 --max-tokens 170 --top-k 50 --temperature 0.9
	cp build/demo.jsonl tasklab/benchmarks/demo_continuations.jsonl

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable '.[compare,dev]'
	touch $@

$(VENV)/.installed%: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --constraint constraints.txt \
		--torch-backend $* --reinstall-package torch torch
	rm -f $(VENV)/.installed*
	$(MAKE) $(VENV)/.installed
	touch $@
