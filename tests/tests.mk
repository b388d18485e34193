# Each tests/unit/FOLDER/NAME_test.c is a program; the other sources under tests/unit/ are helpers that any may use.
UNIT_SOURCES := $(call sources_in,tests/unit)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter %_test.c,$(UNIT_SOURCES)))
UNIT_HELPERS := $(BUILD)/obj/unit-helpers.a

$(UNIT_HELPERS): $(call objects_of,$(filter-out %_test.c,$(UNIT_SOURCES)))
	@mkdir -p $(@D) && rm -f $@ && $(AR) rcsT $@ $^

$(BUILD)/tests/unit/%_test: $(BUILD)/obj/tests/unit/%_test.o $(UNIT_HELPERS) $(INTERNAL)
	@mkdir -p $(@D)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

NO_DEVICES := $(foreach name,mmio_read mmio_write port_read port_write idle,-Xlinker --wrap=vmm_$(name))
$(BUILD)/tests/unit/jit/%_test: LIBS += $(NO_DEVICES)
$(BUILD)/jit_fuzz: LIBS += $(NO_DEVICES)

# Each tests/programs/NAME.c is a static program for end-to-end tests to run in the guest.
TEST_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/programs/*.c))

$(BUILD)/tests/programs/%: tests/programs/%.c | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$<) $(CC) $(LANGUAGE) $(WARNINGS) -O2 -g -static -pthread $< -o $@

# Functions with random signatures and the script that reads them, for where a test has no compiler.
TEST_PROGRAMS += $(BUILD)/tests/programs/signatures

$(BUILD)/tests/programs/signatures: tests/e2e/user/data/signatures.awk | $(DEPS)
	@mkdir -p $(@D) && awk -v seed=1 -v count=60 -v program=$@.c -v script=$@.d -f $<
	$(call say,CC,$@) $(CC) -w -Wno-psabi -O2 -g -static $@.c -o $@

.PHONY: test-inputs check test test-long
test-inputs: all libraries $(UNIT_TESTS) $(TEST_PROGRAMS)

check:
	@scripts/install-deps build test
	@+$(MAKE) test-inputs
	@BUILD=$(BUILD) tests/run -q -e emu

test:
	@scripts/install-deps build test
	@+$(MAKE) test-inputs sanitized
	@BUILD=$(BUILD) tests/run

test-long:
	@scripts/install-deps build test long
	@+$(MAKE) test-inputs
	@BUILD=$(BUILD) tests/run tests/long
	@BUILD=$(BUILD) RIG_ALL=1 tests/run -e kvm $$(grep -rl "^# rig: long" tests/e2e) tests/e2e/guests/check_kernel.sh
