PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock
# Most tests wait on a cluster rather than compute, so more workers than cores is faster.
PYTEST = $(BIN)/pytest --numprocesses=4 --dist=loadfile $(PYTEST_ARGS)

.PHONY: test-setup test-long test-pgbouncer test-stores install dev demo test check format lock bench versus soak seeds

## Gives .venv/bin/tally.
install: .venv/installed
dev: .venv/installed-dev

.venv/installed: pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --no-compile --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --editable '.[dev]'
	touch .venv/installed $@

## A DAG on a throwaway Kubernetes and Postgres, and a query over its events. Needs root on Linux.
demo: install
	@$(BIN)/python examples/demo.py

## The tests, on real Postgres and Kubernetes. Needs root on Linux, for the kubelet.
test: dev
	$(PYTEST) -m 'not setup and not long'

## Those that start from nothing: installing, `make demo`, and the sandbox itself.
test-setup: dev
	$(PYTEST) -m 'setup and not long'

## Those that take minutes each: the image and chart in a cluster, the corpus on real pods, every crash point.
test-long: dev
	$(PYTEST) -m long

test-pgbouncer: dev
	TALLY_TEST_PGBOUNCER=1 $(PYTEST)

## The Azure and GCS stores, against emulators. Needs npm and curl.
test-stores: dev
	$(BIN)/pytest tests/executor/artifacts/emulated_stores.py

check: dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

## Pin every dependency at its newest version.
lock:
	rm -rf .venv/lock && $(PYTHON) -m venv .venv/lock
	.venv/lock/bin/pip install --quiet --editable '.[dev]'
	.venv/lock/bin/pip freeze --exclude-editable > requirements.lock
	rm -rf .venv/lock

bench: dev
	$(BIN)/python -m bench.completion
	$(BIN)/python -m bench.commits
	$(BIN)/python -m bench.locks release
	$(BIN)/python -m bench.locks crowd
	$(BIN)/python -m bench.faults
	$(BIN)/python -m bench.server

## Beside Argo, given VERSUS_ARGS="--controller PATH --executor PATH"; otherwise beside the bare API server.
VERSUS_ARGS ?= --scale 0.1
versus: dev
	$(BIN)/python -m bench.versus $(VERSUS_ARGS)

soak: dev
	$(BIN)/python -m bench.soak

## A long run of the deterministic simulation.
SEEDS ?= 100000
seeds: dev
	$(BIN)/python -m tests.simulation.campaign $(SEEDS)

.PHONY: image manifests

## DOCKER may be podman or buildah. BASE_IMAGE replaces the Dockerfile's default.
DOCKER ?= docker
IMAGE ?= tallyflow:$(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)
image:
	$(DOCKER) build --file deploy/Dockerfile --tag $(IMAGE) $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) .

## Write deploy/manifests and the chart's CRDs again, after a change to the chart or to the CRDs.
manifests: install
	$(BIN)/python deploy/render.py
