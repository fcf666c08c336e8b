PYTHON ?= python3
PYTHON310 ?= python3.10
BIN := .venv/bin
JETPACK := .venv/jetpack/bin
# A file stays in one worker, so that its costly fixtures are built once. xdist would leave the
# files with the fewest tests to the end, and those are the longest.
PYTEST := -m pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-slow test-jetpack test-driver lint jetpack

test test-slow test-jetpack test-driver: export OMP_NUM_THREADS = 1

demo: .venv/demo
	$(BIN)/groupact demo

test: .venv/installed
	$(BIN)/python $(PYTEST) -m "not slow"

test-slow: .venv/installed
	$(BIN)/pip install --quiet -e ".[ray,rtx]"
	$(BIN)/python $(PYTEST) -m slow

# The runtime alone, on the versions that JetPack 6 has.
test-jetpack: jetpack
	$(JETPACK)/python $(PYTEST) -m "not slow" tests/runtime

jetpack:
	test -x $(JETPACK)/python || $(PYTHON310) -m venv .venv/jetpack
	$(JETPACK)/pip install --quiet ".[cpu]" "numpy==1.26.*" "opencv-python-headless==4.8.*" \
		hypothesis pytest pytest-xdist

# mypy cannot follow setuptools' package-dir, so it sees the tree through a link named groupact.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	link=$$(mktemp -d) && trap 'rm -r "$$link"' EXIT && ln -s "$(CURDIR)" "$$link/groupact" && \
	cd "$$link" && MYPYPATH=. "$(CURDIR)/$(BIN)/mypy" --config-file groupact/pyproject.toml \
		--cache-dir "$(CURDIR)/.mypy_cache" \
		$(addprefix groupact/,api calibration cli export models runtime train benchmarks)

.venv/demo: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[cpu,train]"
	touch $@

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -e ".[cpu,train,dev]"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

include tests/driver/driver.mk
