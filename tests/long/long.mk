# It lies beside the command, so that it finds the default guest.
$(BUILD)/sweep: $(BUILD)/obj/tests/long/data/sweep.o $(INTERNAL)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@
