# The Bochs of the rig's AMD models, which is newer than Debian 12's.
$(BUILD)/bochs:
	@BUILD=$(BUILD) guest-images/unpack-package files trixie $@ bochs bochs-term bochsbios vgabios libc6 libgcc-s1 \
		libltdl7 libncurses6 libreadline8t64 libsamplerate0 libstdc++6 libtinfo6
