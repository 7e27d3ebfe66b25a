PYTHON ?= python3
VENV ?= .venv
# `make test EXTRAS=dev,grpc,onnx,postgres,torch,judges` also runs the tests that skip without those.
EXTRAS ?= dev

BIN := $(VENV)/bin
RUNTIME := $(VENV)/.installed
TOOLS := $(VENV)/.installed-$(EXTRAS)
PYTHON_VERSION = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_python_version())')
INSTALL := $(BIN)/python -m pip install -qq --no-compile --constraint constraints.txt

.PHONY: serve demo tools triton test test-slow lint format bench clean

serve: $(RUNTIME)
	$(BIN)/shapegate serve

demo: $(RUNTIME)
	$(BIN)/shapegate minimize datasets/resnet18.smt2

tools: $(TOOLS)

# The gate's tests start a real Triton if it is here. It gets a folder of its own, since it needs NumPy 1.
triton: $(VENV)/triton

# Many tests wait for a server, so three workers keep two cores busy. The files of app/ take longest, and stay first.
PYTEST := $(BIN)/python -m pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder

test: $(TOOLS)
	$(PYTEST) -m "not slow" $(PYTEST_ARGS)

test-slow: $(TOOLS)
	$(PYTEST) -m slow $(PYTEST_ARGS)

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

# The pip that comes with Python 3.11 takes twice as long to install the rest.
$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) pip

$(VENV)/triton: | $(BIN)/python
	$(BIN)/python -m pip install -qq --no-compile --no-deps --target $@ nvidia-pytriton==0.7.0 numpy==1.26.4
	cd $@/pytriton/tritonserver && cp python_backend_stubs/$(PYTHON_VERSION)/* backends/python/

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(TOOLS): pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[$(EXTRAS)]'
	touch $@ $(RUNTIME)
