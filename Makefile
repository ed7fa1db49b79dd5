# `make` builds $(BUILD)/event-lstm. `make help` lists the other targets.

BUILD ?= build

# Debian 12 and 13 have no GCC 16. There, `make setup` installs their Clang 22.
GCC := $(shell scripts/find-gcc)
CLANG := clang-22
# sudo has a PATH of its own, so `make install` goes on with the compiler that linked the program.
LAST_CC := $(if $(filter install,$(MAKECMDGOALS)),$(file <$(BUILD)/compiler))
ifeq ($(origin CC),default)
CC := $(or $(LAST_CC),$(GCC),$(CLANG))
endif

CFLAGS ?= -O2 -g
# For example SANITIZE=address,undefined; give each setting its own BUILD folder.
SANITIZE ?=

PACKAGES := libmicrohttpd jansson hdf5 sqlite3 gnutls liblz4 libzstd expat libarchive \
            matio blosc liblzf zlib
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES) 2>/dev/null))
LIBS := $(shell pkg-config --libs $(PACKAGES) 2>/dev/null) -lbz2 -lunistring -lm

# Stops make in the first recipe that would fail for lack of something.
MISSING := $(strip $(if $(shell command -v $(firstword $(CC))),,a compiler (GCC 16 or Clang 22)))
MISSING := $(or $(MISSING),$(if $(filter -ljansson,$(LIBS)),,some libraries))
NEED_SETUP = $(if $(MISSING),$(error This machine lacks $(MISSING). Run `make setup`, then `make`))

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef -Wvla
COMPILE := -std=gnu23 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I. -include common/compiler.h \
           -pthread -fno-math-errno $(WARNINGS) $(PACKAGE_CFLAGS)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
# gcc's shared UBSan runtime ignores log_path beside ASan's. clang links both statically anyway.
RUNTIMES = $(if $(findstring clang,$(shell $(CC) --version)),,-static-libasan -static-libubsan)
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(if $(SANITIZE),$(RUNTIMES)) $(LDFLAGS) -pthread -Wl,--as-needed

# A file named *_avx2.c or *_avx512.c is built for that instruction set, and only on x86-64.
ISA_avx2 := -mavx2 -mfma -mbmi -mbmi2
ISA_avx512 := $(ISA_avx2) -mavx512f -mavx512vl -mavx512bw -mavx512dq
isa_flags = $(ISA_$(lastword $(subst _, ,$(basename $(notdir $1)))))
FOREIGN := $(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null)),,%_avx2.c %_avx512.c)

SOURCES := $(filter-out $(FOREIGN),$(sort $(shell find common storage service api -name '*.c')))
MAIN := api/cli/main.c
OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(MAIN),$(SOURCES))) $(BUILD)/obj/embedded.o
EMBEDDED := $(sort $(wildcard migrations/*.sql models/*.h5 api/dashboard/* openapi.yaml)) \
            $(BUILD)/generated/openapi.json
LIBRARY := $(BUILD)/libevent-lstm.a
BINARY := $(BUILD)/event-lstm
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(sort $(wildcard tests/unit/test_*.c)))

.PHONY: all library unit clean
.DELETE_ON_ERROR:
.SECONDARY:

all: $(BINARY) ## build the program
library: $(LIBRARY)

# Not from the library, of which the linker would take either of two functions with one name.
$(BINARY): $(BUILD)/obj/$(MAIN:.c=.o) $(OBJECTS)
	@echo "LINK $@"
	@$(LINK) -o $@ $^ $(LIBS)
	@for word in $(CC); do command -v -- $$word || echo $$word; done | xargs >$(BUILD)/compiler

$(LIBRARY): $(OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c
	@$(NEED_SETUP)mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(COMPILE) $(call isa_flags,$<) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -MMD -MP -c -o $@ $<

$(BUILD)/generated/openapi.json: openapi.yaml
	@$(NEED_SETUP)mkdir -p $(@D)
	@fy-tool --resolve --mode json-oneline $< >$@

$(BUILD)/obj/embedded.o: scripts/embed $(EMBEDDED) $(wildcard migrations models api/dashboard)
	@mkdir -p $(@D)
	@echo "EMBED"
	@scripts/embed $(EMBEDDED) | $(CC) $(COMPILE) $(CFLAGS) -x c -c -o $@ -

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBS) -lcmocka

unit: $(UNIT_TESTS) ## run the C unit tests
	@set -e; for test in $^; do $$test; done

clean: ## delete everything built
	rm -rf $(BUILD)

-include $(wildcard scripts/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
