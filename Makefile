# Needs only Python 3.11+ and make. uv is installed under .tools and follows uv.lock.
PYTHON ?= python3
UV = .tools/bin/uv
RUN = $(UV) run --locked --system-certs
DEV = $(RUN) --all-extras

.PHONY: demo test test-model lint

demo: $(UV)
	$(RUN) --no-dev midfold demo

test: $(UV)
	$(DEV) pytest -n 2 -m "not model" $(ARGS)

test-model: $(UV)
	$(DEV) pytest -m model $(ARGS)

lint: $(UV)
	$(DEV) ruff check .
	$(DEV) ruff format --check .
	$(DEV) mypy --strict
	$(DEV) lint-imports

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet "uv>=0.13,<0.14"
