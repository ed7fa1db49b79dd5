# The benchmarks. BENCH_FLAGS='--only encode' narrows a run.

BENCH_FLAGS ?=
BENCH_SOURCES := $(filter-out $(FOREIGN),$(wildcard tests/bench/*.c))

.PHONY: bench setup-bench

setup-bench: setup-torch
	@scripts/install-packages bench
	@scripts/install-venv $(TORCH_VENV) tests/requirements/bench.txt

# The benchmarks find it beside the binary.
$(BUILD)/bench-driver: $(BENCH_SOURCES:%.c=$(BUILD)/obj/%.o) $(LIBRARY)
	@$(LINK) -o $@ $^ $(LIBS)

bench: setup-bench ## time the service beside its peers (BENCH_FLAGS=--help)
	@$(MAKE) $(PARALLEL) --silent all $(BUILD)/bench-driver >&2
	@$(WITH_BINARY) PYTHONPATH=tests:docs/examples $(TORCH_VENV)/bin/python -m bench $(BENCH_FLAGS)
