PYTHON ?= python3
BIN := .venv/bin
# Two processes of one thread each are quicker than one of two threads. In their own order, the long files start early.
# Bytecode is kept, so that the commands and servers that tests start do not each compile the source.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= \
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder
# Those that load neither torch nor a browser.
QUICK := tests/reading tests/groups tests/concepts tests/outputs/test_command.py \
	tests/counterfactual/test_mathematics.py tests/counterfactual/test_estimators.py
# Those that reach the libraries that the quick ones do not.
LIBRARIES := tests/dashboard/test_pages.py::test_the_page_the_pdf_and_the_terminal_say_the_same \
	tests/counterfactual/test_shift_analysis.py::test_umap_separates_the_groups_before_erasure_and_mixes_them_after \
	tests/representation/test_encoders.py tests/representation/test_hub.py tests/scorers/test_scorer_kinds.py \
	tests/scorers/test_local_models.py tests/sharing/test_small_groups.py \
	tests/scorers/test_endpoints.py::test_it_waits_as_long_as_it_is_told_and_goes_on \
	tests/outputs/test_report.py tests/studies/test_downloads.py \
	tests/like_with_like/test_like_outputs.py::test_the_workbook_has_every_table_with_text_as_text \
	tests/scale/test_cluster.py::test_counting_on_a_cluster_equals_one_process
# The folder of test-lowest's environment, and the packages that it leaves at their pinned versions.
LOWEST ?= .venv-lowest
HELD ?=
# The environments from which slow tests serve models.
SERVERS := .venv-mlflow/installed .venv-serve/installed
SITE := import sysconfig; print(sysconfig.get_path("purelib"))

.PHONY: run test test-quick test-lowest test-slow lint wheel-check bench reference pictures help

run: .venv/installed  ## Open the dashboard
	$(BIN)/evenhand

test: .venv/installed  ## All but the slow tests
	$(PYTEST) -m "not slow"

test-quick: .venv/installed  ## The tests that load neither torch nor a browser
	$(PYTEST) -m "not slow" $(QUICK)

# The floors are those of pyproject.toml. HELD=torch spares a download of several GB.
test-lowest: BIN = $(LOWEST)/bin
test-lowest:  ## The quick tests and some others, with each dependency at its floor; HELD=torch, as in CI, keeps torch's pin
	test -x $(BIN)/pip || $(PYTHON) -m venv $(LOWEST)
	$(BIN)/python scripts/lowest.py $(HELD) > $(LOWEST)/requirements.txt
	$(BIN)/pip install --quiet --no-compile -r $(LOWEST)/requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	$(BIN)/pip check
	$(PYTEST) -m "not slow or lowest" $(LIBRARIES) $(QUICK)

test-slow: .venv/installed $(SERVERS)  ## Long simulations, whole public data sets, most journeys in a browser, further cases, and the servers of MLflow and transformers
	$(PYTEST) -m slow

# mypy and import-linter do not follow the package mapping, so they read an installed copy.
lint: .venv/installed  ## ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/lib build/typed
	$(BIN)/pip install --quiet --no-deps --target build/typed .
	$(BIN)/mypy build/typed/evenhand
	PYTHONPATH=build/typed $(BIN)/lint-imports --no-cache

wheel-check: .venv/installed  ## An installed copy, and the tutorial, from another folder
	$(BIN)/python scripts/check_wheel.py

bench: .venv/installed  ## Times beside other tools
	$(BIN)/python -m benchmarks

reference: .venv/installed  ## Write docs/generated/ from the code
	$(BIN)/python scripts/build_reference.py

pictures: .venv/installed  ## Redraw the tutorial's pictures, with poppler-utils
	$(BIN)/python scripts/tutorial.py --draw

help:
	@awk -F ':.*## ' 'NF > 1 && /^[a-z]/ { printf "%-12s %s\n", $$1, $$2 }' Makefile

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@

.venv-mlflow/installed: tests/scorers/mlflow-requirements.txt
.venv-serve/installed: tests/language/serve-requirements.txt
# Each borrows the libraries of .venv, which is quick, and lets it load the models that a test fits.
$(SERVERS): | .venv/installed
	$(BIN)/python -m venv --clear --without-pip $(@D)
	$(BIN)/pip --python $(@D)/bin/python install --quiet --no-deps --no-compile -r $^
	echo "import site; site.addsitedir('$$($(BIN)/python -c '$(SITE)')')" > "$$($(@D)/bin/python -c '$(SITE)')/borrowed.pth"
	touch $@
