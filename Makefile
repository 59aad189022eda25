PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
IS_NEW_ENOUGH := -c 'import sys; sys.exit(sys.version_info < (3, 14))'

.PHONY: up test test-long lint demo docker image-test faults stories fuzz bench path redis sandbox

up: .venv/installed redis sandbox path
	@exec "$(BIN)/pr-monitor" up

path:
	@command -v enqueue-monitor >/dev/null || { \
	  echo 'To put the two commands on PATH (add ~/.local/bin to it if need be):'; \
	  echo '  mkdir -p ~/.local/bin && ln -sf "$(BIN)/pr-monitor" "$(BIN)/enqueue-monitor" ~/.local/bin/'; }

test: .venv/installed-dev redis
	"$(BIN)/pytest" -q -n 6 --dist loadgroup -m "not long"

test-long: .venv/installed-dev redis
	"$(BIN)/pytest" -q -n 4 --dist loadgroup -m long

lint: .venv/installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

demo: .venv/installed redis
	@exec "$(BIN)/python" -m tests.support.demo

docker: .venv/installed path
	@"$(BIN)/python" -P -m worker.setup.compose "$(CODE)"

image-test: .venv/installed-dev redis
	"$(BIN)/python" -m tests.real.image

faults: .venv/installed-dev redis
	"$(BIN)/python" -m tests.support.faults

stories: .venv/installed-dev redis sandbox
	"$(BIN)/python" -m tests.support.stories $(if $(SEED),--seed $(SEED)) $(ONLY)

fuzz: .venv/installed-dev
	"$(BIN)/pip" install -q atheris
	"$(BIN)/python" -m tests.support.fuzz -max_total_time=120

bench: .venv/installed-dev redis
	"$(BIN)/python" -m benchmarks $(ONLY)

redis: .venv/installed
	@command -v redis-server >/dev/null || command -v valkey-server >/dev/null || { \
	  install=$$("$(BIN)/python" -c 'from worker.agent.installers import *; print(install_command())'); \
	  echo "There is no Redis on PATH. Installing it with: $$install"; \
	  sh -c "$$install"; }

# Only the built-in skills need these, so the service starts even if they cannot be installed.
sandbox: .venv/installed
	@[ "$$(uname)" != Linux ] || { command -v bwrap && command -v socat; } >/dev/null || { \
	  install=$$("$(BIN)/python" -c 'from worker.agent.installers import *; print(install_command("bubblewrap socat"))'); \
	  echo "The sandbox needs bubblewrap and socat. Installing them with: $$install"; \
	  sh -c "$$install" || echo 'Going on without them.'; }

.venv/installed: pyproject.toml
	@$(PYTHON) $(IS_NEW_ENOUGH) || { echo 'Python 3.14 or later is needed: make PYTHON=...' >&2; exit 1; }
	@"$(BIN)/python" $(IS_NEW_ENOUGH) 2>/dev/null || rm -rf .venv
	@echo 'Making the virtual environment in .venv'
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install -q -e .
	@touch $@

.venv/installed-dev: .venv/installed
	"$(BIN)/pip" install -q -e '.[dev]'
	@touch $@
