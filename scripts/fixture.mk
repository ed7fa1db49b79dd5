.PHONY: fixture

fixture: setup-test ## write the current schema's data folder to tests/fixtures/
	@$(MAKE) $(PARALLEL) all
	$(WITH_BINARY) PYTHONPATH=tests $(VENV)/bin/python tests/fixtures/write.py tests/fixtures
