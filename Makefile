# Needs only Python 3.11 or later. Everything is installed into .venv.
PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1

.PHONY: demo test lint bench versions

demo: .venv/plain
	$(BIN)/lipwire demo

test: .venv/dev
	LIPWIRE_DATA=$(abspath $(DATA)) $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

versions:
	LIPWIRE_DATA=$(abspath $(DATA)) scripts/check_versions lowest python3.11
	LIPWIRE_DATA=$(abspath $(DATA)) scripts/check_versions highest python3.13

# Every benchmark runs, even after one has missed a target.
bench: export OPENBLAS_NUM_THREADS := 1
bench: .venv/bench
	@missed=0; for run in em_step.py "training.py $(DATA)" "listening.py $(DATA)" "latency.py $(DATA)" \
		"camera.py $(DATA)/grid" "scaling.py $(DATA)" "bridges.py $(DATA)"; do \
		echo "== $$run"; $(BIN)/python benchmarks/$$run || missed=1; \
	done; exit $$missed

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev .venv/bench: .venv/plain
	$(BIN)/pip install --quiet --editable '.[$(@F)]'
	touch $@
