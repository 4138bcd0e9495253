WORKERS ?= auto
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := .venv/$(SCRIPTS)
UV := .uv/$(SCRIPTS)/uv
# Any Python can fetch uv, which then finds or downloads one that onnxruntime is built for.
ANY_PYTHON := $(or $(PYTHON),$(if $(filter Windows_NT,$(OS)),python,python3))
OLDER_MAC := $(if $(filter Darwin,$(shell uname -s)),$(filter x86_64 12.% 13.%,$(shell uname -m; sw_vers -productVersion)))
SUPPORTED := >=3.11,<$(if $(OLDER_MAC),3.13,3.15)
INSTALL := $(UV) pip install --quiet --python .venv --compile-bytecode --constraint requirements.lock
APP := .venv/installed-app
INSTALLED := .venv/installed
# The tests fill the cores already, and NumPy's idle threads would spin.
# They start many processes, which should not each compile the source again.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 \
	$(BIN)/pytest -q --numprocesses $(WORKERS) --maxprocesses 4 --dist loadgroup

.PHONY: demo serve test test-all fuzz lint lock reference

demo: $(APP)
	$(BIN)/vetloop demo $(if $(PORT),--port $(PORT))

serve: $(APP)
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

reference: $(INSTALLED)
	$(BIN)/python -m tests.docs.write_reference

# Each macOS has its own last onnxruntime, and no marker can name one safely, so the installer picks it there.
lock: $(UV)
	$(UV) pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock
	sed "s/^onnxruntime==[^ ]*$$/& ; sys_platform != 'darwin'/" requirements.lock >requirements.lock.new
	mv requirements.lock.new requirements.lock

$(UV):
	$(ANY_PYTHON) -m venv .uv
	.uv/$(SCRIPTS)/python -m pip install --quiet --disable-pip-version-check uv

.venv/pyvenv.cfg: | $(UV)
	$(UV) venv --quiet --seed --no-project --python-preference system --python '$(or $(PYTHON),$(SUPPORTED))' .venv

$(APP): pyproject.toml requirements.lock | $(UV) .venv/pyvenv.cfg
	$(INSTALL) -e .
	touch $@

$(INSTALLED): pyproject.toml requirements.lock | $(UV) .venv/pyvenv.cfg
	$(INSTALL) -e '.[dev]'
	touch $@ $(APP)
