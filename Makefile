# Every target sets up what it needs. Python 3.14 or later and Rust 1.100 or later are all that must be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src -name '*.rs')
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test test-fast test-oldest-numpy test-integrations lint bench build wheel pictures fuzz valgrind

demo: build
	$(BIN)/python examples/demo.py

test: build $(VENV)/.test
	cargo test --lib --features scan
	$(PYTEST)

# For a subset: make test-fast ARGS="tests/tables"
test-fast: $(VENV)/.built-dev $(VENV)/.test
	$(PYTEST) -m "not slow" $(ARGS)

test-oldest-numpy: build $(VENV)/.test $(VENV)/.oldest-numpy
	PYTHONPATH=$(abspath $(VENV))/oldest-numpy $(PYTEST) -m "not slow"

# Spark needs Java 17 or later.
test-integrations: build $(VENV)/.test $(VENV)/.integrations
	$(BIN)/pytest tests/integrations

lint: $(VENV)/.test
	cargo fmt --check
	cargo clippy --all-targets -- -D warnings
	cargo clippy --all-targets --features python -- -D warnings
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy

# For a part: make bench ARGS="counting -k strings"
bench: build $(VENV)/.test $(VENV)/.bench
	$(BIN)/python benches/run.py $(ARGS)

# On Linux, zig links against an old glibc, so that the wheel installs on old servers.
wheel: $(VENV)/.created
ifeq ($(shell uname),Linux)
	$(BIN)/pip install --quiet "maturin[zig]"
	PATH="$(BIN):$$PATH" maturin build --release --sdist --out dist --zig --compatibility manylinux2014
else
	$(BIN)/maturin build --release --sdist --out dist
endif

pictures: build $(VENV)/.test
	$(BIN)/python examples/pictures.py

fuzz: $(VENV)/.built-dev $(VENV)/.test
	PYTHONPATH=tests $(BIN)/python -m support.fuzz_files 60

valgrind: build $(VENV)/.test
	PYTHONMALLOC=malloc valgrind --quiet --error-exitcode=1 --undef-value-errors=no \
		--suppressions=tests/valgrind.supp $(BIN)/python tests/support/fuzz.py 60

build: $(VENV)/.built-release

# Both Cargo profiles install the same extension module, so at most one stamp file exists.
$(VENV)/.built-release $(VENV)/.built-dev: $(VENV)/.built-%: $(SOURCES) $(VENV)/.created
	rm -f $(VENV)/.built-*
	$(BIN)/maturin develop --profile $*
	touch $@

$(VENV)/.test $(VENV)/.integrations $(VENV)/.bench: $(VENV)/.%: pyproject.toml $(VENV)/.created
	$(BIN)/pip install --quiet --only-binary :all: --no-binary seqeval,pyspark --group $*
	touch $@

# The numpy release that pyproject.toml declares as the minimum.
$(VENV)/.oldest-numpy: pyproject.toml $(VENV)/.created
	$(BIN)/pip install --quiet --only-binary :all: --upgrade --target $(VENV)/oldest-numpy \
		numpy==$(shell sed -n 's/.*"numpy>=\([0-9.]*\)".*/\1/p' pyproject.toml)
	touch $@

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=26.2" "maturin>=1.17.3,<2"
	touch $@
