PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Every benchmark but those that need a GPU, or files from outside.
BENCHMARKS := $(filter-out gpu_matmul card_% outside_%,$(basename $(notdir $(shell grep -l '"__main__"' benchmarks/*.py))))

# What Colab has, as github.com/googlecolab/backend-info lists it, and what those versions need besides.
COLAB := ipython==7.34.0 ipykernel==6.17.1 ipywidgets==7.7.1 anywidget==0.9.21 traitlets==5.7.1 \
	jupyter_client==7.4.9 backcall decorator entrypoints ipython-genutils nest-asyncio pickleshare

# The tests start hundreds of processes, and without bytecode each would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: lab test test-thorough test-oldest test-colab lint bench

lab: $(VENV)/.run
	$(BIN)/explorer lab

test: $(VENV)/.test $(VENV)/oldest
	$(BIN)/pytest -n 2 --dist loadgroup -m "not thorough"

# The rest of the sweeps, and the slowest single tests.
test-thorough: $(VENV)/.test $(VENV)/oldest
	$(BIN)/pytest -n 2 --dist loadgroup -m thorough
	PYTHONPATH=$(abspath $(VENV)/oldest) $(BIN)/pytest -n 2 --dist loadgroup -m "versions and thorough"

# The tests that depend on Triton's version, on the oldest that we support.
test-oldest: $(VENV)/.test $(VENV)/oldest
	PYTHONPATH=$(abspath $(VENV)/oldest) $(BIN)/pytest -n 2 --dist loadgroup -m "versions and not thorough"

test-colab: $(VENV)/.test $(VENV)/colab
	PYTHONPATH=$(abspath $(VENV)/colab) $(BIN)/pytest tests/test_magics.py

lint: $(VENV)/.lint node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx eslint widgets

# The two settings would hold NumPy's BLAS to older, slower code.
bench: $(VENV)/.test
	$(BIN)/pip install --quiet --no-deps liger-kernel==0.8.7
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
	$(BIN)/pip install --quiet --no-compile --editable '.[$*]'
	@touch $@

$(VENV)/oldest: | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --no-compile --target $@ 'triton==3.6.*'

$(VENV)/colab: | $(BIN)/python
	$(BIN)/pip install --quiet --no-deps --no-compile --target $@ $(COLAB)

node_modules: package-lock.json
	npm ci --silent
	@touch $@
