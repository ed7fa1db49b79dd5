# The test suites. PYTEST_FLAGS='-k upload' narrows a run.

PYTEST_FLAGS ?=
WITH_BINARY = CC='$(CC)' EVENT_LSTM_BINARY=$(abspath $(BINARY))
PYTEST = -m pytest --numprocesses $(JOBS) --dist loadfile $(PYTEST_FLAGS)

HEAVY = $(if $(and $(SANITIZE),$(filter test-ci,$(SUITE))),or heavy)
QUICK = 'not (torch or browser or slow or cluster or system $(HEAVY))'

.PHONY: test test-browser test-sanitize test-threads test-torch test-slow test-ci test-full

test: setup-test ## run the C unit tests and the Python tests that need no PyTorch
	@$(MAKE) $(PARALLEL) all $(UNIT_TESTS) $(BUILD)/fuzz-replay
	@$(MAKE) --no-print-directory unit
	$(WITH_BINARY) $(VENV)/bin/python $(PYTEST) -m $(QUICK)

# Clang's runtimes are packaged apart from it.
SETUP_SANITIZERS = $(if $(findstring clang,$(CC)),scripts/install-packages fuzz)

# Every process writes its report to a file, so that none is lost with a child's stderr, or taken
# for an exit code that a test expects.
REPORTS = $(abspath $(BUILD))/sanitize/reports
test-sanitize: ## run the same under AddressSanitizer, LeakSanitizer and UBSan
	@$(SETUP_SANITIZERS)
	@rm -rf $(REPORTS) && mkdir -p $(REPORTS)
	@ASAN_OPTIONS=detect_leaks=1:allocator_may_return_null=1:exitcode=99:log_path=$(REPORTS)/asan \
	UBSAN_OPTIONS=print_stacktrace=1:exitcode=99:log_path=$(REPORTS)/ubsan \
	    $(MAKE) --no-print-directory BUILD=$(BUILD)/sanitize SANITIZE=address,undefined test; \
	status=$$?; ! grep -rh -A 60 -E 'ERROR: |runtime error' $(REPORTS) && exit $$status

# ThreadSanitizer cannot map its shadow memory under the wide address randomisation of new kernels.
# A container may forbid turning that off.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)
THREAD_REPORTS = $(abspath $(BUILD))/threads/reports
# CI takes those in which most threads meet, and test-full takes all.
SERVER_TESTS := connections fairness http http_downloads http_uploads import_threads kills \
                monitoring queue recovery resume retries slurm_restarts tickets tls tus
THREAD_TESTS ?= $(if $(filter test-ci,$(SUITE)),$(SERVER_TESTS:%=tests/api/test_%.py),tests/api)
test-threads: setup-test ## run the API tests under ThreadSanitizer
	@$(SETUP_SANITIZERS)
	@$(MAKE) $(PARALLEL) BUILD=$(BUILD)/threads SANITIZE=thread all
	@rm -rf $(THREAD_REPORTS) && mkdir -p $(THREAD_REPORTS)
	@TSAN_OPTIONS=atexit_sleep_ms=0:allocator_may_return_null=1:exitcode=99:log_path=$(THREAD_REPORTS)/tsan \
	EVENT_LSTM_BINARY=$(abspath $(BUILD))/threads/event-lstm \
	    $(FIXED_ADDRESSES) $(VENV)/bin/python $(PYTEST) -m $(QUICK) $(THREAD_TESTS); \
	status=$$?; ! grep -rh -A 60 'ThreadSanitizer' $(THREAD_REPORTS) && exit $$status

# The tests already run on every core, where PyTorch's own threads would only spin.
test-torch: setup-torch ## check gradients and the example against PyTorch
	@$(MAKE) $(PARALLEL) all $(BUILD)/lstm-driver
	$(WITH_BINARY) OMP_NUM_THREADS=1 $(TORCH_VENV)/bin/python $(PYTEST) -m torch

test-browser: setup-test ## drive the dashboard in Chromium
	@scripts/install-packages browser
	@$(MAKE) $(PARALLEL) all
	$(WITH_BINARY) $(VENV)/bin/python $(PYTEST) -m browser tests/browser

test-slow: setup-test ## run 200 kills, a soak of ten minutes and 400 million events; needs 10 GB of disk
	@$(MAKE) $(PARALLEL) all
	$(WITH_BINARY) $(VENV)/bin/python $(PYTEST) -m slow -raP

CI_STAGES := test lint test-sanitize test-threads test-fuzz test-torch test-browser
test-ci: STAGES = $(CI_STAGES)
test-full: STAGES = $(CI_STAGES) test-slow test-cluster test-arm test-install test-image test-chroot
test-ci: ## run every linter, and every test but the slow ones
test-full: ## run every test and linter
test-ci test-full:
	@failed=; for target in $(STAGES); do \
	    $(MAKE) --no-print-directory SUITE=$@ $$target || failed="$$failed $$target"; \
	done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }
