# The default guest: Debian's cloud kernel, static BusyBox and our init. vdtrace packs the initramfs as it boots.
GUEST := $(DATA)/guest
GUEST_KERNEL ?= linux-image-cloud-amd64
# Guest programs take none of the host's CFLAGS, which may name a sanitizer or the host's processor.
GUEST_COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) -O2

guest: $(GUEST)/init $(GUEST)/busybox $(GUEST)/boot/vmlinuz

$(GUEST)/init: $(wildcard guest-images/init/*.[ch]) vmm/channel/protocol.h | $(DEPS)
	@mkdir -p $(@D)
	$(call say,CC,$@) $(GUEST_COMPILE) -static -no-pie -s $(filter %.c,$^) -o $@

$(GUEST)/busybox:
	@guest-images/unpack-package busybox $@

$(GUEST)/boot/vmlinuz:
	@guest-images/unpack-package kernel $(GUEST_KERNEL) $(GUEST)

# Any other of Debian's kernels, by its meta-package: make build/kernels/linux-image-amd64/boot/vmlinuz
$(BUILD)/kernels/linux-image-%/boot/vmlinuz:
	@guest-images/unpack-package kernel linux-image-$* $(BUILD)/kernels/linux-image-$*

test-inputs: $(BUILD)/kernels/linux-image-6.12-cloud-amd64/boot/vmlinuz
