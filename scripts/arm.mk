# Cross-compiles everything for aarch64, against Debian's arm64 libraries, and tests it under
# qemu-user. Debian's cross GCC is too old, so Clang is the default; ARM_CC names another compiler,
# such as aarch64-linux-gnu-gcc-16.

# For every build that is not for x86-64, native ones too. There compilers fuse any multiply and add,
# which moves events across the thresholds of the simulator, the noise filters and `snn`.
COMPILE += $(if $(FOREIGN),-ffp-contract=off)

ARM_CC ?= $(CLANG) --target=aarch64-linux-gnu
ARM_BUILD = $(abspath $(BUILD))/arm/$(notdir $(firstword $(ARM_CC)))
ARM_SYSROOT = $(abspath $(BUILD))/arm/sysroot
ARM_LIBRARIES = $(ARM_SYSROOT)/usr/lib/aarch64-linux-gnu
ARM_UNIT_TESTS = $(UNIT_TESTS:$(BUILD)/%=$(ARM_BUILD)/%)
QEMU_ARM = qemu-aarch64 -L $(ARM_SYSROOT) -cpu neoverse-n1

.PHONY: test-arm

test-arm: setup-test ## cross-compile for aarch64, and run the C tests and the commands under qemu
	@scripts/install-packages arm
	@scripts/arm-sysroot $(BUILD)/arm
	@$(MAKE) $(PARALLEL) all
	@PKG_CONFIG_SYSROOT_DIR=$(ARM_SYSROOT) PKG_CONFIG_PATH= \
	PKG_CONFIG_LIBDIR=$(ARM_LIBRARIES)/pkgconfig:$(ARM_SYSROOT)/usr/share/pkgconfig \
	    $(MAKE) $(PARALLEL) BUILD=$(ARM_BUILD) CC='$(ARM_CC) --sysroot=$(ARM_SYSROOT)' \
	    AR=aarch64-linux-gnu-ar CFLAGS='-O2 -Werror' LDFLAGS=-Wl,-rpath-link,$(ARM_LIBRARIES) \
	    all $(ARM_UNIT_TESTS)
	@$(MAKE) $(PARALLEL) --output-sync $(UNIT_TESTS:$(BUILD)/unit/%=arm-unit/%)
	EVENT_LSTM_ARM='$(QEMU_ARM) $(ARM_BUILD)/event-lstm' \
	    $(WITH_BINARY) $(VENV)/bin/python $(PYTEST) -m system tests/arm

# Emulated vector arithmetic takes minutes, so the tests run side by side.
arm-unit/%:
	$(QEMU_ARM) $(ARM_BUILD)/unit/$*
