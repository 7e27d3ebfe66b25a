PYTHON ?= python3
VENV ?= .venv
# `make test EXTRAS=dev,onnx,postgres,torch,judges` also runs the tests that skip without those.
EXTRAS ?= dev

BIN := $(VENV)/bin
RUNTIME := $(VENV)/.installed
TOOLS := $(VENV)/.installed-$(EXTRAS)
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: serve demo test lint format bench clean

serve: $(RUNTIME)
	$(BIN)/shapegate serve

demo: $(RUNTIME)
	$(BIN)/shapegate minimize datasets/resnet18.smt2

test: $(TOOLS)
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(PYTEST_ARGS)

lint: $(TOOLS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pyright --pythonpath $(BIN)/python
	$(BIN)/python .ci/check_imports.py

format: $(TOOLS)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

# PyTorch's ShapeEnv is the tool that it is measured against.
bench: $(BIN)/python
	$(if $(CORPUS),,$(error name a folder of traces, as in make bench CORPUS=FOLDER))
	$(INSTALL) --editable '.[torch]' matplotlib
	$(BIN)/python benchmarks/corpus.py $(CORPUS) $(BENCH_ARGS)

clean:
	rm -rf build dist *.egg-info .pytest_cache .ruff_cache

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(TOOLS): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$(EXTRAS)]'
	touch $@ $(RUNTIME)
