"""Times the service beside its peers, in one run on the same cores. `make bench` runs it."""
