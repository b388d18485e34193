# `make` builds the command and its default guest. README.md lists the other targets.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

PACKAGES := libelf libdw libbpf libarchive libxxhash json-c zlib
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -DVDTRACE_VERSION='"$(VERSION)"' -iquote . -Iconsumer/include
# The lists of headers say $(BUILD), so that they hold however the next run spells that folder.
LIST_HEADERS = -MMD -MP -MT '$(patsubst $(BUILD)/%,$$(BUILD)/%,$@)'
# Pairs of words that the compiler stores one by one and loads as a vector stall the processor at each hit of a probe.
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -fno-tree-slp-vectorize -fPIC -fvisibility=hidden -pthread $(CPPFLAGS) $(CFLAGS) \
	$(LIST_HEADERS)
OTHER_LIBS := -lslirp -liberty -lm -pthread
LIBS = $(shell pkg-config --libs $(PACKAGES)) $(OTHER_LIBS)

# Prints one short line for a step, or with V=1 the command itself.
say = $(if $(V),,@printf '  %-5s %s\n' $1 $2;)
sources_in = $(sort $(shell find $1 -name '*.c' 2>/dev/null))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$1)

CLI_SOURCES := $(call sources_in,consumer/cli)
LIBRARY_SOURCES := $(filter-out $(CLI_SOURCES),$(call sources_in,base symbols dif vmm dcc probes os debug session consumer))
CLI_OBJECTS := $(call objects_of,$(CLI_SOURCES))
LIBRARY_OBJECTS := $(call objects_of,$(LIBRARY_SOURCES)) $(BUILD)/obj/build_id.o
# Unlike the installed libraries, this archive keeps internal symbols visible, for tests.
INTERNAL := $(BUILD)/obj/internal.a
DATA := $(BUILD)/share/vdtrace
D_LIBRARIES := $(addprefix $(DATA)/dlib/,$(notdir $(wildcard dcc/lib/*.d os/*/lib/*.d)))
READY_SCRIPTS := $(addprefix $(DATA)/,$(wildcard tools/*.d examples/*))

# A -j on the command line wins over this one.
ifeq ($(MAKELEVEL)$(filter clean,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

.PHONY: all objects guest demo deps lint clean
all: $(BUILD)/vdtrace $(D_LIBRARIES) $(READY_SCRIPTS) $(DATA)/checks/linux.d guest
objects: $(LIBRARY_OBJECTS) $(CLI_OBJECTS)

# Whatever runs the compiler waits for this.
DEPS := $(BUILD)/obj/deps
$(DEPS):
	@scripts/install-deps build
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$<) $(COMPILE) -c $< -o $@

# Cache entries are keyed by the code that makes them: see base/build_id.h.
source_digest = $$({ $(CC) --version; find base $1 -name '*.[chS]' | LC_ALL=C sort | xargs cat; } | sha256sum | cut -c1-32)
$(BUILD)/obj/build_id.o: $(shell find base vmm symbols probes os -name '*.[chS]') | $(DEPS)
	@mkdir -p $(@D)
	@printf 'const char build_id_%s[] = "%s";\n' vmm $(call source_digest,vmm) symbols $(call source_digest,symbols) \
		probes $(call source_digest,probes os) | $(CC) -fPIC -fvisibility=hidden -x c -c - -o $@

$(INTERNAL): $(LIBRARY_OBJECTS)
	@rm -f $@
	$(call say,AR,$@) $(AR) rcsT $@ $^

$(BUILD)/vdtrace: $(CLI_OBJECTS) $(INTERNAL)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lseccomp -o $@

vpath %.d dcc/lib $(wildcard os/*/lib)
$(DATA)/dlib/%.d: %.d
	@install -D -m 644 $< $@

$(READY_SCRIPTS): $(DATA)/%: %
	@mkdir -p $(@D) && cp $< $@

$(DATA)/checks/%.d: os/%/checks.d
	@install -D -m 644 $< $@

demo: all
	$(BUILD)/vdtrace -s examples/syscalls.d -c 'sh -c "find /sys -type d | wc -l"'

deps:
	@scripts/install-deps build

lint:
	@scripts/install-deps build test lint
	@+$(MAKE) objects planted
	@BUILD=$(BUILD) OBJECTS='$(LIBRARY_OBJECTS) $(CLI_OBJECTS)' scripts/lint $(LANGUAGE)

clean:
	rm -rf $(BUILD)

include tests/tests.mk $(wildcard guest-images/*.mk tests/*/*.mk bench/*.mk packaging/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
