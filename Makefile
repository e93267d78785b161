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

bench: export OPENBLAS_NUM_THREADS := 1
bench: .venv/bench
	$(BIN)/python benchmarks/em_step.py
	$(BIN)/python benchmarks/listening.py $(DATA)
	$(BIN)/python benchmarks/latency.py build/bench/16.lwm $(DATA)/arabic_commands/ar16/*_06.opus
	$(BIN)/python benchmarks/camera.py $(DATA)/grid
	$(BIN)/python benchmarks/scaling.py $(DATA)
	$(BIN)/python benchmarks/bridges.py $(DATA)

.venv/plain: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev .venv/bench: .venv/plain
	$(BIN)/pip install --quiet --editable '.[$(@F)]'
	touch $@
