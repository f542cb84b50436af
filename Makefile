# Needs only Python 3.11+ and make. uv is installed under .tools and follows uv.lock.
PYTHON ?= python3
UV = .tools/bin/uv
RUN = $(UV) run --locked --system-certs
DEV = $(RUN) --all-extras

.PHONY: demo test test-model test-engine lint

demo: $(UV)
	$(RUN) --no-dev midfold demo

test: $(UV)
	$(DEV) python -m compileall -q src # for the many commands that tests start
	$(DEV) pytest -n 3 -m "not model" $(ARGS)

test-model: $(UV)
	$(DEV) pytest -m model $(ARGS)

# Installs the committed midfold-engine from this repository's git URL, with nothing else.
test-engine: $(UV)
	$(UV) venv --quiet --clear --python $(PYTHON) .tools/engine
	$(UV) pip install --quiet --system-certs --python .tools/engine \
		"midfold-engine @ git+file://$(CURDIR)@$$(git rev-parse HEAD)#subdirectory=engine"
	.tools/engine/bin/python -I engine/smoke_test.py

lint: $(UV)
	$(DEV) ruff check .
	$(DEV) ruff format --check .
	$(DEV) mypy --strict
	$(DEV) lint-imports

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.13,<0.14"
