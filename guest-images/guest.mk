# The default guest: Debian's cloud kernel, static BusyBox and our init. vdtrace packs the initramfs as it boots.
GUEST := $(DATA)/guest
UNPACK = BUILD=$(BUILD) guest-images/unpack-package
# Guest programs take none of the host's CFLAGS, which may name a sanitizer or the host's processor.
GUEST_COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -O2

guest: $(GUEST)/init $(GUEST)/reader $(GUEST)/workload $(GUEST)/busybox $(GUEST)/boot/vmlinuz

$(GUEST)/init: $(wildcard guest-images/init/*.[ch]) vmm/channel/protocol.h vmm/devices/net/addresses.h
$(GUEST)/reader: $(wildcard guest-images/reader/*.[ch]) session/machine/reader_protocol.h
$(GUEST)/init $(GUEST)/reader: | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(GUEST_COMPILE) -static -no-pie -s $(filter %.c,$^) -o $@

# What --check-kernel runs. It keeps its symbols for the checks of user probes.
$(GUEST)/workload: guest-images/workload.c | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(GUEST_COMPILE) -static -no-pie -pthread $< -o $@

$(GUEST)/busybox: | $(DEPS)
	@$(UNPACK) busybox $@

$(GUEST)/boot/vmlinuz: | $(DEPS)
	@$(UNPACK) $(if $(GUEST_KERNEL),kernel $(GUEST_KERNEL),own-kernel) $(GUEST)

# Any other of Debian's kernels, by its meta-package: make build/kernels/linux-image-amd64/boot/vmlinuz
$(BUILD)/kernels/linux-image-%/boot/vmlinuz:
	@$(UNPACK) kernel linux-image-$* $(BUILD)/kernels/linux-image-$*

# Or by its series, from any suite: make build/kernels/debian-6.18/boot/vmlinuz, or debian-newest
$(BUILD)/kernels/debian-%/boot/vmlinuz:
	@$(UNPACK) series $* $(BUILD)/kernels/debian-$*

test-inputs: $(BUILD)/kernels/debian-6.12/boot/vmlinuz $(BUILD)/kernels/debian-newest/boot/vmlinuz

# Debian's newest source, and three kernels from it for the long tests. Each takes minutes to build.
$(BUILD)/linux/Makefile:
	@$(UNPACK) source $(@D)

.PHONY: small-kernel sanitizer-kernel clang-kernel
small-kernel: $(BUILD)/linux/Makefile
	guest-images/build-kernel $(<D) $(BUILD)/built/small small
sanitizer-kernel: $(BUILD)/linux/Makefile
	guest-images/build-kernel $(<D) $(BUILD)/built/sanitizer small traceable sanitizer
clang-kernel: $(BUILD)/linux/Makefile
	guest-images/build-kernel $(<D) $(BUILD)/built/clang small traceable clang LLVM=-19

# Kernels of our own, and programs that attack the machine from under Linux, for tests.
GUESTS := $(BUILD)/guests
BARE := $(addprefix guest-images/bare/,start.S bare.c bare.h link.ld)
BARE_LINK = $(GUEST_COMPILE) -O1 -g -ffreestanding -fno-pic -fno-stack-protector -fno-omit-frame-pointer -mno-red-zone \
	-mgeneral-regs-only -nostdlib -static -no-pie -Wl,--build-id=none -T $(filter %.ld,$^) $(filter %.S %.c,$^) -o $@

$(GUESTS)/small-%: guest-images/bare/small.c $(BARE) | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(BARE_LINK) -D$$(echo $* | tr a-z A-Z)

$(GUESTS)/hostile: guest-images/hostile/kernel.c guest-images/hostile/virtio.h $(BARE) | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(BARE_LINK) -DPVH

$(GUESTS)/%: guest-images/hostile/%.c guest-images/hostile/virtio.h vmm/channel/protocol.h | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(GUEST_COMPILE) -static $< -o $@

# A module with planted bugs, for the default guest's kernel. Its DWARF names its source from the top of this tree.
$(BUILD)/headers/build/Makefile: $(GUEST)/boot/vmlinuz
	@$(UNPACK) headers $$(ls $(GUEST)/lib/modules) $(BUILD)/headers && touch $@

$(GUESTS)/planted.ko: guest-images/planted/planted.c $(BUILD)/headers/build/Makefile
	@mkdir -p $(@D)/planted && cp $< $(@D)/planted && echo 'obj-m := planted.o' >$(@D)/planted/Kbuild
	$(call say,CC,$@) env -i PATH="$$PATH" make -s -C $(BUILD)/headers/build M=$(abspath $(@D))/planted modules \
		CONFIG_DEBUG_INFO_BTF_MODULES= KCFLAGS='-g -fdebug-prefix-map=$(abspath $(@D))=guest-images'
	@cp $(@D)/planted/planted.ko $@

.PHONY: planted test-guests
planted: all $(GUESTS)/planted.ko
test-guests: $(addprefix $(GUESTS)/,small-pvh small-multiboot small-multiboot2 hostile forge scribble planted.ko)
test-inputs: test-guests
