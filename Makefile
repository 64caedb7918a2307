# Every target sets up what it needs. Python 3.14 or later and Rust 1.100 or later are all that must be there.
PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src -name '*.rs')
export VIRTUAL_ENV := $(abspath $(VENV))
export PYO3_PYTHON := $(BIN)/python

.PHONY: demo test test-integrations lint bench build wheel pictures valgrind

demo: build
	$(BIN)/python examples/demo.py

test: build $(VENV)/.test
	cargo test --lib --features scan
	$(BIN)/pytest

# Spark needs Java 17 or later.
test-integrations: build $(VENV)/.test $(VENV)/.integrations
	$(BIN)/pytest tests/integrations

lint: build $(VENV)/.test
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

valgrind: build $(VENV)/.test
	PYTHONMALLOC=malloc valgrind --quiet --error-exitcode=1 --undef-value-errors=no \
		--suppressions=tests/valgrind.supp $(BIN)/python tests/support/fuzz.py 60

build: $(VENV)/.built

$(VENV)/.built: $(SOURCES) $(VENV)/.created
	$(BIN)/maturin develop --release
	touch $@

$(VENV)/.test $(VENV)/.integrations $(VENV)/.bench: $(VENV)/.%: pyproject.toml $(VENV)/.created
	$(BIN)/pip install --quiet --only-binary :all: --no-binary seqeval,pyspark --group $*
	touch $@

# A build installs the latest numpy, and numba may need an older one.
$(VENV)/.bench: $(VENV)/.built

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade "pip>=26.2" "maturin>=1.17.3,<2"
	touch $@
