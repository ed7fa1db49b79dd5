# Installing, the Debian package, and the tests of both and of the image.

PREFIX ?= /usr/local
DESTDIR ?=
DEB_MAINTAINER ?= The event-lstm maintainers <maintainers@event-lstm.invalid>
# Those that test-chroot tries.
DEBIAN_RELEASES ?= 12 13

VERSION = $(shell sed -n 's/.*EVENT_LSTM_VERSION "\(.*\)"/\1/p' common/version.h)

INSTALLED_BINARY = '$(DESTDIR)$(PREFIX)/bin/event-lstm'
INSTALLED_MAN_PAGE = '$(DESTDIR)$(PREFIX)/share/man/man1/event-lstm.1'
INSTALLED_UNIT = '$(DESTDIR)$(PREFIX)/lib/systemd/system/event-lstm.service'
INSTALLED_ACCOUNT = '$(DESTDIR)$(PREFIX)/lib/sysusers.d/event-lstm.conf'

.PHONY: install uninstall deb test-install test-image test-chroot

# What is made here goes straight to its place, so that sudo leaves nothing in $(BUILD).
INSTALL_TEXT = printf '%s\n' "$$text" | install -D -m 644 /dev/stdin
install: $(BINARY) ## install the program, its man page and its systemd unit under PREFIX
	install -D -m 755 $(BINARY) $(INSTALLED_BINARY)
	@text=$$(scripts/man-page $(BINARY)) && $(INSTALL_TEXT) $(INSTALLED_MAN_PAGE)
	@text=$$(sed 's|@PREFIX@|$(PREFIX)|' docker/systemd/event-lstm.service.in) && \
	    $(INSTALL_TEXT) $(INSTALLED_UNIT)
	install -D -m 644 docker/systemd/event-lstm.sysusers $(INSTALLED_ACCOUNT)

uninstall: ## remove what `make install` installed; data and settings stay
	rm -f $(INSTALLED_BINARY) $(INSTALLED_MAN_PAGE) $(INSTALLED_UNIT) $(INSTALLED_ACCOUNT)

deb: ## build a package for this release of Debian
	@scripts/install-packages build deb
	@CC='$(CC)' JOBS=$(JOBS) scripts/build-deb $(BUILD) $(VERSION) '$(DEB_MAINTAINER)'

SYSTEM_TESTS = $(WITH_BINARY) JOBS=$(JOBS) $(VENV)/bin/python -m pytest $(PYTEST_FLAGS) -m system

test-install: setup-test ## test `make install`, the package and the unit; needs root
	@scripts/install-packages chroot install
	@$(MAKE) $(PARALLEL) all deb
	$(SYSTEM_TESTS) tests/system/test_install.py tests/system/test_deb.py tests/system/test_unit.py

test-image: setup-test ## build the image and run it, with no Docker engine; needs root
	@scripts/install-packages chroot image
	@$(MAKE) $(PARALLEL) all
	$(SYSTEM_TESTS) tests/system/test_image.py

test-chroot: setup-test ## run `make demo` and `make test` of HEAD in fresh Debians; needs root
	@scripts/install-packages chroot
	$(SYSTEM_TESTS) $(DEBIAN_RELEASES:%='tests/system/test_chroot.py::test_a_fresh_clone_works[%]')
