# engines: kvm
# If the guest dies before its init, `auto` says why and tries the emulator. Asked for by name, KVM is not replaced.
set -- -qn 'BEGIN {}' -c true --append 'memmap=600M$0'
ends 125 'using the emulator, since the boot failed on KVM: kernel panic: ' "$VDTRACE" --engine auto "$@"
vdtrace "$@" 2>said || true
grep -q '^vdtrace: kernel panic' said
same '' "$(grep 'using the emulator' said)"
