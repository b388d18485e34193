# a.out is the program on a stacked file system too, where the file that is mapped is not the one that was run.
# engines: emu
cp "$BUILD/tests/programs/identity" .
for kernel in "$BUILD/share/vdtrace/guest" "$BUILD/kernels/debian-6.12"; do
    same 'identity 7' "$(vdtrace --kernel "$kernel/boot/vmlinuz" --host -c "sh -c 'exec $PWD/identity step 7'" -qn '
        pid$target:a.out:step:entry { printf("%s %d", probemod, arg0); }')"
done
