# Formatters and linters. `make tidy/common/text.c` runs clang-tidy on one file.

C_FILES = $(sort $(shell find common storage service api tests -name '*.[ch]' -o -name '*.inc'))
C_UNITS = $(filter-out $(FOREIGN),$(filter %.c,$(C_FILES)))
SHELL_SCRIPTS = $(shell grep -rlE '^.!/(usr/)?bin/(env )?(ba)?sh' scripts .ci)

DENO = DENO_NO_UPDATE_CHECK=1 $(VENV)/bin/deno

.PHONY: format lint lint-format lint-python lint-js lint-shell lint-tidy lint-gcc lint-clang objects

format: setup-lint ## format all C, Python and JavaScript
	clang-format-22 -i $(C_FILES)
	$(VENV)/bin/ruff check --quiet --select I --fix .
	$(VENV)/bin/ruff format --quiet .
	$(DENO) fmt --quiet

lint: setup-lint setup-torch ## check formatting, types and warnings of all C, Python, JavaScript and shell
	@$(MAKE) $(PARALLEL) --keep-going --output-sync \
	    lint-format lint-python lint-js lint-shell lint-tidy $(if $(GCC),lint-gcc) lint-clang

lint-format:
	@clang-format-22 --dry-run --Werror $(C_FILES)

# mypy reads PyTorch's types from its environment.
lint-python:
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/ruff check .
	$(VENV)/bin/mypy --python-executable $(TORCH_VENV)/bin/python

lint-js:
	$(DENO) fmt --check
	$(DENO) lint
	NODE_PATH=/usr/share/nodejs tsc --project tsconfig.json

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

lint-tidy: $(addprefix tidy/,$(C_UNITS))

# Without carets, clang does not count aloud the warnings that it hid in system headers.
tidy/%.c: %.c
	@clang-tidy-22 --quiet $< -- $(COMPILE) $(call isa_flags,$<) -fno-caret-diagnostics

# Some warnings come from the optimiser, so these are real builds.
lint-gcc: COMPILER = $(GCC)
lint-clang: COMPILER = $(CLANG)
lint-gcc lint-clang:
	@$(MAKE) --silent BUILD=$(BUILD)/$@ CC=$(COMPILER) CFLAGS='-O2 -Werror' objects

objects: $(patsubst %.c,$(BUILD)/obj/%.o,$(C_UNITS))
