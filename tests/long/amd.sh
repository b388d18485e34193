# engines: emu
# timeout: 7200
# The KVM tests on kvm_amd. Bochs pushes the wrong address for an injected int3 while nrips is on, which the self-test finds.
make -s -C "$ROOT" "BUILD=$BUILD" "$BUILD/bochs" >&2
ends 1 'with the return address 0, not 1' env RIG_MODEL=amd-nrips "$ROOT/tests/rig/run" "$VDTRACE" --engine kvm -n 'BEGIN {}'
RIG_MODEL=amd "$ROOT/tests/run" -e kvm >&2
