# The fuzz targets: one libFuzzer program, which runs under the name of each parser.

FUZZ = $(BUILD)/fuzz
FUZZ_CORPUS ?= $(FUZZ)/corpus
FUZZ_TARGETS ?= $(notdir $(wildcard $(FUZZ_CORPUS)/*))
FUZZ_SECONDS ?= 300
FUZZ_FLAGS ?=
# Inputs are small, so one that takes this long or this much memory is a finding.
FUZZ_LIMITS = -max_len=8192 -timeout=10 -malloc_limit_mb=256 -rss_limit_mb=1024
# Import needs none of these, and the kernels take minutes to instrument.
FUZZ_SOURCES = $(filter-out api/% service/lstm/% service/grids/% service/jobs/% service/tasks/% \
                           service/library/% service/slurm/%,$(SOURCES))
HARNESS = $(addprefix $(BUILD)/obj/tests/fuzz/,harness.o peeks.o)

.PHONY: fuzz test-fuzz fuzz-targets

$(BUILD)/fuzz-replay: $(BUILD)/obj/tests/fuzz/replay.o
$(BUILD)/libfuzzer: $(BUILD)/obj/tests/fuzz/libfuzzer.o
$(BUILD)/libfuzzer: private LINK += -fsanitize=fuzzer
$(BUILD)/fuzz-replay $(BUILD)/libfuzzer: $(HARNESS) $(LIBRARY)
	@$(LINK) -Wl,--wrap=source_peek,--wrap=source_close -o $@ $(filter %.o,$^) $(LIBRARY) $(LIBS)

fuzz: setup-test ## fuzz each parser for FUZZ_SECONDS, JOBS at a time
	@scripts/install-packages fuzz
	@$(MAKE) $(PARALLEL) BUILD=$(FUZZ) CC=$(CLANG) CPPFLAGS=-DFUZZING SOURCES='$(FUZZ_SOURCES)' \
	    SANITIZE=address,undefined,fuzzer-no-link $(FUZZ)/libfuzzer
	@PYTHONPATH=tests $(VENV)/bin/python -m fuzz.seeds $(FUZZ_CORPUS)
	@$(MAKE) $(PARALLEL) --keep-going fuzz-targets

test-fuzz: ## build the fuzz targets, and run each on its seeds and past findings alone
	@rm -rf $(FUZZ)/seeds
	@$(MAKE) --no-print-directory fuzz FUZZ_CORPUS=$(FUZZ)/seeds FUZZ_FLAGS=-runs=0

fuzz-targets: $(addprefix fuzz/,$(FUZZ_TARGETS))

fuzz/%:
	@mkdir -p $(FUZZ)/findings && ln -f $(FUZZ)/libfuzzer $(FUZZ)/$*
	@$(FUZZ)/$* $(FUZZ_LIMITS) -max_total_time=$(FUZZ_SECONDS) -artifact_prefix=$(FUZZ)/findings/$*- \
	    $(FUZZ_FLAGS) $(FUZZ_CORPUS)/$* $(wildcard tests/fuzz/regressions/$*) >$(FUZZ)/$*.log 2>&1 || \
	    { tail -n 60 $(FUZZ)/$*.log; exit 1; }
	@echo "$*: $$(grep DONE $(FUZZ)/$*.log)"
