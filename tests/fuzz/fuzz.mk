# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, with its seeds and past findings in tests/fuzz/corpus/NAME/.
# They and the sanitized build have a tree of their own each, made by a second make.
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZERS := $(FUZZ_NAMES:%=$(BUILD)/fuzz/%_fuzz)
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: sanitized fuzz FORCE
FORCE:

ifeq ($(TREE),)
FUZZ_MAKE = $(PARALLEL_MAKE) TREE=fuzz BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' WERROR= \
	CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'

$(BUILD)/fuzz/obj/internal.a: FORCE
	@+$(FUZZ_MAKE) $@

$(BUILD)/fuzz/%_fuzz: $(BUILD)/fuzz/obj/internal.a FORCE
	@+$(FUZZ_MAKE) $@

fuzz:
	@scripts/install-deps build test
	@+$(PARALLEL_MAKE) all $(FUZZERS)
	@BUILD=$(BUILD) tests/fuzz/run $(FUZZ_SECONDS) $(or $(FUZZ),$(FUZZ_NAMES))
else
$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(UNIT_HELPERS) $(INTERNAL)
	$(call say,LINK,$@) $(CC) $(CFLAGS) -fsanitize=fuzzer $^ $(LIBS) -lcmocka -o $@
endif
