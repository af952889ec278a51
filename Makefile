PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint package docs benchmark

demo: .venv/has-plot
	$(BIN)/skstgcl demo

test: .venv/has-test
	$(BIN)/pytest -n 2

lint: .venv/has-lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

package: | $(BIN)/uv
	bash .ci/check-package

docs: .venv/has-docs
	$(BIN)/mkdocs build

benchmark: .venv/has-benchmark
	$(BIN)/python benchmarks/speed.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# One marker for each extra, so that a target installs only what it needs, once.
.venv/has-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable ".[$*]"
	touch $@
