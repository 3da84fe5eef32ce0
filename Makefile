PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
CORPUS ?= demo
BIN := .venv/bin
ENVIRONMENT_MARKER := .venv/lib/python$(PYTHON_VERSION)/site-packages/pip
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: report test lint docs lab setup bench notebooks publish lock

report: setup
	$(BIN)/spk run --corpus "$(CORPUS)" $(ARGS)

test: setup
	$(BIN)/pytest --nbval --nbval-current-env -n 2 --dist loadfile $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: setup
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . docs/_build
	@echo "Open docs/_build/docs/index.html"

# JupyterLab plays a notebook's stored sounds only if it trusts it.
lab: setup
	@$(BIN)/jupyter trust notebooks/*.ipynb >/dev/null
	$(BIN)/jupyter lab notebooks/00_overview.ipynb --notebook-dir . $(ARGS)

bench: setup
	$(BIN)/python perf/tables.py $(ARGS)

# Store the notebooks' outputs on the demo voices, as nbval expects them.
notebooks: setup
	$(BIN)/python tools/store_outputs.py $(ARGS)

publish: setup
	$(BIN)/spk publish --corpus "$(CORPUS)" $(ARGS)

lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version $(PYTHON_VERSION) --upgrade \
		--no-header --no-annotate --quiet --output-file requirements.lock

setup: .venv/installed .venv/codecs/installed .venv/encoder-tried

# The interpreter is checked before anything is written, and a .venv of another Python version is replaced.
# Debian's Python comes without pip, so the distribution's own wheel of it starts the environment.
$(ENVIRONMENT_MARKER):
	@$(PYTHON) -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")' || { \
		echo "spklib needs Python $(PYTHON_VERSION), and '$(PYTHON)' is missing or another version (docs/install.md says why)."; \
		echo "Get it with 'uv python install $(PYTHON_VERSION)', 'pyenv install $(PYTHON_VERSION)' or from python.org."; \
		echo "Then run make again, or 'make PYTHON=/path/to/python$(PYTHON_VERSION)' if it is not on PATH."; exit 1; }
	$(PYTHON) -m venv $(if $(wildcard .venv/lib/python$(PYTHON_VERSION)),,--clear) --without-pip .venv
	$(BIN)/python -m ensurepip --default-pip 2>/dev/null || { \
		sh spklib/_utils/get-debs.sh .venv/bootstrap python3-pip-whl && \
		$(BIN)/python "$$(ls .venv/bootstrap/usr/share/python-wheels/pip-*.whl)/pip" install --quiet pip; }

.venv/installed: requirements.lock pyproject.toml $(ENVIRONMENT_MARKER)
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

# Tried once, so that a machine without the network does not wait at every make.
.venv/encoder-tried: | .venv/installed
	@[ -n "$$SPKLIB_ENCODER" ] || $(BIN)/spk fetch encoder || echo "Going on without it; '$(BIN)/spk fetch encoder' tries again."
	@touch $@

.venv/codecs/installed: | .venv/installed
	@if command -v apt-get >/dev/null; then $(BIN)/spk fetch codecs && touch $@; \
	else echo "This is not Debian or Ubuntu: '$(BIN)/spk doctor' says how to get the codec libraries."; fi
