# Each tests/fuzz/NAME_fuzz.c is a libFuzzer target, with its seeds and past findings in tests/fuzz/corpus/NAME/.
# A second make builds them in $(BUILD)/fuzz/, with the command and the unit tests under the same sanitizers.
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
SANITIZE := -O1 -gline-tables-only -DSANITIZED -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: sanitized fuzz FORCE
FORCE:

ifeq ($(TREE),)
FUZZ_MAKE = $(MAKE) TREE=fuzz BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' WERROR= \
	CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link'

$(BUILD)/fuzz/obj/internal.a: FORCE
	@+$(FUZZ_MAKE) $@

$(BUILD)/fuzz/%_fuzz: $(BUILD)/fuzz/obj/internal.a FORCE
	@+$(FUZZ_MAKE) $@

sanitized: | $(DEPS)
	@+$(FUZZ_MAKE) $@

fuzz:
	@scripts/install-deps build test
	@+$(MAKE) all sanitized
	@BUILD=$(BUILD) tests/fuzz/run $(FUZZ_SECONDS) $(or $(FUZZ),$(FUZZ_NAMES))
else
sanitized: $(BUILD)/vdtrace $(FUZZ_NAMES:%=$(BUILD)/%_fuzz) $(UNIT_TESTS)

$(BUILD)/request_fuzz: $(call objects_of,$(addprefix consumer/cli/,serve/wire.c request.c say.c words.c))

$(BUILD)/%_fuzz: $(BUILD)/obj/tests/fuzz/%_fuzz.o $(UNIT_HELPERS) $(INTERNAL)
	$(call say,LINK,$@) $(CC) $(CFLAGS) -fsanitize=fuzzer $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -lcmocka -o $@
endif
