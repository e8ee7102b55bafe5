PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint reference bench peers

demo: .venv/runtime
	$(BIN)/tatonne run two-gateways --out runs/demo/two-gateways --force
	$(BIN)/tatonne report runs/demo/two-gateways --out runs/demo/report.html --force

test: .venv/dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/runtime
	$(BIN)/tatonne describe --markdown >docs/reference.md

bench: .venv/dev peers
	$(BIN)/pip install -q -e '.[bench]'
	$(BIN)/python -m benchmarks

# The peers need other versions of NumPy, so each group has an environment of its own.
peers: .peers/backtest/ready .peers/games/ready .peers/trees/ready .peers/treasury/ready .peers/tax/ready
peers: .peers/learning/ready .peers/trainers/ready .peers/calibration/ready .peers/token_models/ready

.peers/%/ready: benchmarks/peers/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q $(PEER_FLAGS) -r $<
	touch $@

# ai-economist pins a hundred packages that it does not import.
.peers/tax/ready: PEER_FLAGS = --no-deps

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/runtime: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/runtime
