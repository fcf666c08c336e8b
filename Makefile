PYTHON ?= python3
PYTHON310 ?= python3.10
BIN := .venv/bin

.PHONY: demo test test-slow test-jetpack lint

demo: .venv/installed
	$(BIN)/groupact demo

test: .venv/installed
	$(BIN)/pytest -m "not slow"

test-slow: .venv/installed
	$(BIN)/pip install --quiet -e ".[ray,rtx]"
	$(BIN)/pytest -m slow

# The runtime alone, on the versions that JetPack 6 has.
test-jetpack:
	$(PYTHON310) -m venv .venv/jetpack
	.venv/jetpack/bin/pip install --quiet ".[cpu]" "numpy==1.26.*" "opencv-python-headless==4.8.*" hypothesis pytest
	.venv/jetpack/bin/pytest -m "not slow" tests/runtime

# mypy cannot follow setuptools' package-dir, so it sees the tree through a link named groupact.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	link=$$(mktemp -d) && trap 'rm -r "$$link"' EXIT && ln -s "$(CURDIR)" "$$link/groupact" && \
	cd "$$link" && MYPYPATH=. "$(CURDIR)/$(BIN)/mypy" --config-file groupact/pyproject.toml \
		--cache-dir "$(CURDIR)/.mypy_cache" \
		$(addprefix groupact/,calibration cli export models runtime train benchmarks)

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[cpu,train,dev]"
	touch $@
