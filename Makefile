PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Every benchmark but those that need a GPU.
BENCHMARKS := $(filter-out gpu_matmul,$(basename $(notdir $(shell grep -l '"__main__"' benchmarks/*.py))))

.PHONY: lab test test-oldest lint bench

lab: $(VENV)/.run
	$(BIN)/explorer lab

test: $(VENV)/.test
	$(BIN)/pytest -n 2 --dist loadgroup

# The tests that depend on Triton's version, on the oldest that we support.
test-oldest: $(VENV)/.test $(VENV)/oldest
	PYTHONPATH=$(abspath $(VENV)/oldest) $(BIN)/pytest -n 2 --dist loadgroup -m versions

lint: $(VENV)/.lint node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx eslint widgets
# The two settings would hold NumPy's BLAS to older, slower code.
bench: $(VENV)/.test
	@for name in $(BENCHMARKS); do \
		echo; echo "== $$name"; \
		env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.$$name || exit; \
	done

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	@touch $@

$(VENV)/oldest: | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --target $@ 'triton==3.6.*'

node_modules: package-lock.json
	npm ci --silent
	@touch $@
