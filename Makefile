PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
FUZZ_INPUTS ?= 100000
FUZZ_SEED ?= 1

.PHONY: run test lint fuzz bench check-install check-lowest
.PRECIOUS: $(VENV)/extra-%

run: $(VENV)/extra-all
	@if $(BIN)/mlp-eval download --split test; then \
		$(BIN)/mlp-eval convert-weights && echo && $(BIN)/mlp-eval evaluate --batch-size 100; \
	else \
		echo && echo "No mirror could supply MNIST, so here is the bundled example instead:" && \
		echo && $(BIN)/mlp-eval evaluate --example; \
	fi

test: $(VENV)/extra-test
	$(BIN)/python -m pytest

lint: $(VENV)/extra-lint $(VENV)/extra-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

fuzz: $(VENV)/extra-test
	$(BIN)/python tests/fuzz.py $(FUZZ_INPUTS) $(FUZZ_SEED)

# CASES picks groups or titles; `all` runs the long cases too.
CASES ?= main throughput csv tables formats
bench: $(VENV)/extra-bench
	$(BIN)/python -m compileall -q mlp_eval
	$(BIN)/python benchmarks/run.py $(filter-out all,$(CASES))

check-install:
	PYTHON=$(PYTHON) bash .ci/check-install

check-lowest:
	PYTHON=$(PYTHON) bash .ci/check-lowest

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# An editable install compiles nothing, and not every Python may write its bytecode later.
$(VENV)/extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	$(BIN)/python -m compileall -q mlp_eval
	@touch $@
