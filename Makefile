PYTHON ?= python3
BIN := .venv/bin
# Two processes of one thread each are quicker than one of two threads. In their own order, the long files start early.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: run test test-quick test-slow lint wheel-check bench

run: .venv/installed
	$(BIN)/evenhand

test: .venv/installed
	$(PYTEST) -m "not slow"

# Those that load neither torch nor a browser.
test-quick: .venv/installed
	$(PYTEST) -m "not slow" tests/reading tests/groups tests/concepts tests/outputs/test_command.py \
		tests/counterfactual/test_mathematics.py tests/counterfactual/test_estimators.py

test-slow: .venv/installed
	$(BIN)/pytest -m slow

# mypy and import-linter do not follow the package mapping, so they read an installed copy.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lib build/typed
	$(BIN)/pip install --quiet --no-deps --target build/typed .
	$(BIN)/mypy build/typed/evenhand
	PYTHONPATH=build/typed $(BIN)/lint-imports --no-cache

wheel-check: .venv/installed
	$(BIN)/python scripts/check_wheel.py

bench: .venv/installed
	$(BIN)/python -m benchmarks

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@
