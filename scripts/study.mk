# The accuracy study. Each run is kept in $(BUILD)/study, so a second call goes on from the first.

STUDY_FLAGS ?=

.PHONY: study

study: setup-torch ## measure accuracy on N-Cars and N-MNIST (STUDY_FLAGS=--help)
	@$(MAKE) $(PARALLEL) all
	@$(WITH_BINARY) PYTHONPATH=tests:docs/examples $(TORCH_VENV)/bin/python -m study \
	    --cache $(BUILD)/study $(STUDY_FLAGS)
