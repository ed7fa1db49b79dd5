# Tests against a real Slurm of two nodes, which tests/support/cluster.py starts in namespaces.

.PHONY: test-cluster

test-cluster: setup-test ## run jobs on a private Slurm cluster; needs root or user namespaces
	@scripts/install-packages cluster
	@$(MAKE) $(PARALLEL) all
	$(WITH_BINARY) $(VENV)/bin/python $(PYTEST) -m cluster tests/cluster
