PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/installed
	$(BIN)/groupact demo

test: .venv/installed
	$(BIN)/pytest -m "not slow"

test-slow: .venv/installed
	$(BIN)/pip install --quiet -e ".[rtx]"
	$(BIN)/pytest -m slow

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
