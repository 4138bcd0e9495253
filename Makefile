PYTHON ?= python3
WORKERS ?= auto
BIN := .venv/bin
INSTALLED := .venv/installed
# The tests fill the cores already, and NumPy's idle threads would spin.
# They start many processes, which should not each compile the source again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 \
	$(BIN)/pytest -q --numprocesses $(WORKERS) --maxprocesses 4 --dist loadgroup

.PHONY: demo serve test test-all fuzz lint lock

demo: $(INSTALLED)
	$(BIN)/vetloop demo $(if $(PORT),--port $(PORT))

serve: $(INSTALLED)
	$(BIN)/vetloop serve $(if $(PORT),--port $(PORT))

test: $(INSTALLED)
	$(PYTEST)

# Also on PostgreSQL, which must be installed, and on a Chroma server.
test-all: $(INSTALLED)
	tests/with-servers $(PYTEST)

fuzz: $(INSTALLED)
	tests/with-servers $(PYTEST) tests/api/test_schema.py --fuzz $(or $(REQUESTS),40)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@
