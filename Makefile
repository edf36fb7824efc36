PYTHON ?= python3
VENV ?= .venv
FUZZ_SCALE ?= 10
# The newest Python that has TensorFlow, which the tests compare with.
NEWEST_TF_PYTHON ?= python3.14
# Tests and benchmarks start many processes, and an editable install comes with no bytecode.
unexport PYTHONDONTWRITEBYTECODE
BIN := $(abspath $(VENV))/bin
LAYERS := protos graph ops executor tracing library storage
# Generated code refuses a protobuf runtime older than its generator, so this release is the
# one that matches the lowest protobuf in pyproject.toml.
PROTOC_RELEASE := grpcio-tools==1.76.0
PROTOC := PYTHONPATH=build/protoc $(BIN)/python -m grpc_tools.protoc -Ifuncgraph/protos=protos

.PHONY: demo test test-slow test-browser test-install test-newest lint types format bench reference protos snapshots fuzz soak clean

demo: $(VENV)/.has-demo
	$(BIN)/python examples/digits.py

# Three processes keep two cores busy, since many tests wait for other processes.
test: $(VENV)/.has-test
	$(BIN)/pytest -q -n 3 --dist worksteal

test-slow: $(VENV)/.has-converters
	$(BIN)/pytest -q -n 2 --dist worksteal -m slow --timeout 1200

test-browser: $(VENV)/.has-browser
	$(BIN)/pytest -q -m browser tests/browser

test-install: $(VENV)/.has-test
	$(BIN)/pytest -q -n 2 -m install tests/install

test-newest:
	$(MAKE) build/newest/.has-test VENV=build/newest PYTHON=$(NEWEST_TF_PYTHON)
	build/newest/bin/pip install -q --upgrade jax ml_dtypes
	$(MAKE) test VENV=build/newest

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/run.py

reference: $(VENV)/.has-test
	$(BIN)/python docs/make_reference.py

snapshots: $(VENV)/.has-test
	PYTHONPATH=tests $(BIN)/python -m compatibility.snapshots $(if $(ALLOW_BREAKS),--allow-breaks)

fuzz: $(VENV)/.has-test
	FUZZ_SCALE=$(FUZZ_SCALE) $(BIN)/pytest -q -n 2 -m "" --timeout 0 tests/fuzz tests/executor/remote/*/test_fuzzed_*.py

soak: $(VENV)/.has-test
	PYTHONPATH=tests $(BIN)/python -m soak.run

lint: types build/generated
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd build/typed && PYTHONPATH=. $(BIN)/lint-imports --no-cache ../../pyproject.toml
	diff -r -x '*.proto' -x '__*' protos build/generated/funcgraph/protos

# mypy and import-linter find modules by folder, so they get a tree of links laid out as installed.
types: $(VENV)/.has-lint
	rm -rf build/typed/funcgraph && mkdir -p build/typed/funcgraph
	ln -s $(abspath $(filter-out %/__pycache__,$(wildcard api/*)) $(LAYERS)) build/typed/funcgraph/
	cd build/typed && $(BIN)/mypy --config-file ../../pyproject.toml -p funcgraph

format: $(VENV)/.has-lint
	$(BIN)/ruff check --fix-only -q . && $(BIN)/ruff format -q .

protos: build/generated
	cp build/generated/funcgraph/protos/* protos/

clean:
	rm -rf build $(VENV) *.egg-info

build/generated: Makefile $(wildcard protos/*.proto) build/protoc
	rm -rf $@ && mkdir -p $@
	$(PROTOC) --python_out=$@ --pyi_out=$@ $(addprefix funcgraph/,$(wildcard protos/*.proto))
	perl -pi -e 's/^from funcgraph\.protos import/from . import/' $@/funcgraph/protos/*

build/protoc: | $(BIN)/python
	$(BIN)/pip install -q --no-deps --target $@ $(PROTOC_RELEASE)

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[$*]'
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
