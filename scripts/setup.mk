# Installs what a target needs. Library flags are read when make starts, so a target that has
# installed packages builds through $(MAKE) $(PARALLEL), never through a prerequisite.

JOBS ?= $(shell nproc)
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

VENV ?= build/venv
# PyTorch is several gigabytes, so it is kept across checkouts and `make clean`.
TORCH_VENV ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/event-lstm/torch-venv

.PHONY: setup setup-test setup-torch setup-lint demo help

setup: ## install the compiler and the libraries, if any is missing
	@scripts/install-packages build

setup-test:
	@scripts/install-packages build demo test
	@scripts/install-venv $(VENV) tests/requirements/test.txt

setup-torch: setup-test
	@scripts/install-venv $(TORCH_VENV) tests/requirements/test.txt tests/requirements/torch.txt

setup-lint: setup-test
	@scripts/install-packages lint
	@scripts/install-venv $(VENV) tests/requirements/lint.txt

demo: ## build, then upload, train, encode and download a simulated recording with curl
	@scripts/install-packages build demo
	@$(MAKE) $(PARALLEL) all
	@scripts/demo $(BINARY) $(BUILD)/demo

help: ## list these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-15s %s\n", $$1, $$2 }' \
	    Makefile $(sort $(wildcard scripts/*.mk))
