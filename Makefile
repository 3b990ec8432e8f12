PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(CURDIR)/node_modules/.bin:$(PATH)

.PHONY: run test e2e lint quick coverage simulate bench docs install hooks lock

run: .venv/installed ## The demo: three sources into a real Airflow and a FIFO queue; AIRFLOW=3.4.0 chooses the release
	@$(BIN)/headrace demo $(if $(AIRFLOW),--airflow-version $(AIRFLOW))

test: lint node_modules/installed ## Every check
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder --durations 10

e2e: .venv/installed ## The end-to-end tests on every Airflow, or AIRFLOW=2.11.2, 3.0.6, 3.3.2, 3.3.2-fab or 3.4.0
	$(BIN)/pytest tests/e2e --airflow $(or $(AIRFLOW),all) --durations 10

quick: .venv/installed ## The tests that start no server
	$(BIN)/pytest -m 'not slow and not optin'

coverage: .venv/installed ## What the quick tests reach, or TESTS=folder; the report is htmlcov/index.html
	$(BIN)/pytest -m 'not slow and not optin' --numprocesses 2 --dist loadgroup --cov --cov-report term --cov-report html $(TESTS)

simulate: .venv/installed ## 100,000 seeded histories with faults, or HISTORIES=n; SEED=n traces one
	@$(BIN)/python -m tests.simulation $(if $(SEED),--seed $(SEED)) $(if $(HISTORIES),--histories $(HISTORIES))

bench: .venv/installed ## Headrace beside its peers, or ONLY=name; PUBLISH=1 then writes the results into the docs
	@$(BIN)/python -m benchmarks $(ONLY)
	$(if $(PUBLISH),@$(BIN)/python -m benchmarks --publish)

docs: .venv/installed ## Write the route reference from the code, and the README's figures from docs/performance.md
	$(BIN)/python -m headrace_cli.route_reference docs/routes.md
	$(BIN)/python -c 'from pathlib import Path; from benchmarks.headlines import fill_readme; readme = Path("README.md"); \
		readme.write_text(fill_readme(readme.read_text(), Path("docs/performance.md").read_text()))'

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed node_modules/installed

hooks: .venv/installed ## Run ruff and mypy before each commit
	$(BIN)/pre-commit install

lock: $(BIN)/uv ## Resolve requirements.lock again after a change to pyproject.toml
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra all --group dev pyproject.toml --output-file requirements.lock

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Headrace needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --requirement requirements.lock --editable .
	@touch $@

node_modules/installed: package-lock.json
	npm ci --silent
	@touch $@
