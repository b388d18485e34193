$(BUILD)/bench/int3_round_trip: $(BUILD)/obj/bench/int3_round_trip.o $(INTERNAL)
	@mkdir -p $(@D)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

.PHONY: bench-kvm
bench-kvm: all $(BUILD)/tests/programs/in_terminal $(BUILD)/bench/int3_round_trip
	@scripts/install-deps test
	@BUILD=$(BUILD) bench/kvm-rig.sh
