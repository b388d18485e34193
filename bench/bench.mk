BENCH := $(BUILD)/bench
BENCH_GUEST := $(GUEST)/busybox bench/guest/init bench/guest/workloads.sh $(BENCH)/writes

$(BENCH)/stopwatch: $(BUILD)/obj/bench/stopwatch.o
	@mkdir -p $(@D)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(BENCH)/writes: bench/guest/writes.c | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(GUEST_COMPILE) -static $< -o $@

$(BENCH)/vmlinux: $(GUEST)/boot/vmlinuz
	@mkdir -p $(@D)
	$(call say,GEN,$@) bench/make-images kernel $< $@

$(BENCH)/initramfs: $(BENCH_GUEST)
	$(call say,GEN,$@) bench/make-images initramfs $@ $^

$(BENCH)/initramfs-bpftrace: $(BENCH_GUEST)
	$(call say,GEN,$@) bench/make-images initramfs $@ $^ /usr/bin/bpftrace

.PHONY: bench bench-emu bench-inputs
bench-inputs: all $(addprefix $(BENCH)/,stopwatch vmlinux initramfs initramfs-bpftrace)

bench-emu:
	@scripts/install-deps build bench
	@+$(MAKE) bench-inputs
	@BUILD=$(BUILD) bench/run

bench: bench-emu
	@+$(MAKE) bench-kvm
