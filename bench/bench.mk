BENCH := $(BUILD)/bench
BENCH_GUEST := $(GUEST)/busybox bench/guest/init bench/guest/workloads.sh $(BENCH)/writes
BENCH_ROOT := $(BENCH)/debian
BENCH_PROGRAMS := bench etc/passwd bin/sh database usr/bin/gcc usr/bin/as usr/libexec/gcc/*/*/cc1 usr/bin/python3 \
	usr/lib/python3.* usr/bin/node usr/share/nodejs usr/bin/gzip usr/lib/postgresql/*/bin/postgres \
	usr/lib/postgresql/*/bin/pg_ctl usr/lib/postgresql/*/bin/pgbench usr/lib/postgresql/*/lib/plpgsql.so \
	usr/share/postgresql usr/share/zoneinfo/UTC

$(BENCH)/stopwatch: $(BUILD)/obj/bench/stopwatch.o
	@mkdir -p $(@D)
	$(call say,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@

$(BENCH)/writes: bench/guest/writes.c | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(GUEST_COMPILE) -static $< -o $@

$(BENCH)/vmlinux: $(GUEST)/boot/vmlinuz
	@mkdir -p $(@D)
	$(call say,GEN,$@) bench/make-images kernel $< $@

$(BENCH)/vmlinux-kasan:
	@+$(MAKE) sanitizer-kernel
	$(call say,GEN,$@) strip -o $@ $(BUILD)/built/sanitizer/vmlinux

# The peers and the programs, from Debian's unstable suite.
$(BENCH)/debian-made: | $(GUEST)/busybox
	@$(UNPACK) root sid $(BENCH_ROOT) qemu-system-x86 bpftrace gcc python3 nodejs postgresql gzip
	$(call say,GEN,$(BENCH_ROOT)) bench/make-images root $(BENCH_ROOT) $(GUEST)/busybox && touch $@

$(BENCH)/initramfs: $(BENCH_GUEST)
	$(call say,GEN,$@) bench/make-images initramfs $@ $^

$(BENCH)/initramfs-bpftrace: $(BENCH)/initramfs $(BENCH)/debian-made
	$(call say,GEN,$@) bench/make-images programs $@ $< $(BENCH_ROOT) usr/bin/bpftrace

$(BENCH)/initramfs-programs: $(BENCH)/initramfs $(BENCH)/debian-made $(BENCH)/vmlinux \
		$(addprefix bench/guest/,programs.sh words.py words.js)
	@cp $(filter bench/guest/%,$^) $(BENCH_ROOT)/bench/
	@$(CC) -E -P -D_GNU_SOURCE -iquote . vmm/emu/fp/x87.c -o $(BENCH_ROOT)/bench/source.i
	@tail -c +$$((2 << 20)) $(BENCH)/vmlinux | head -c $$((10 << 20)) >$(BENCH_ROOT)/bench/kernel
	$(call say,GEN,$@) bench/make-images programs $@ $< $(BENCH_ROOT) '$(BENCH_PROGRAMS)'

.PHONY: bench bench-emu bench-inputs
bench-inputs: all $(addprefix $(BENCH)/,stopwatch vmlinux vmlinux-kasan initramfs initramfs-bpftrace initramfs-programs)

bench-emu:
	@scripts/install-deps build bench
	@+$(MAKE) bench-inputs
	@BUILD=$(BUILD) bench/run

bench: bench-emu
	@+$(MAKE) bench-kvm
