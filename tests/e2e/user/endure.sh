# shellcheck disable=SC2016 # $target is D's
# Probes outlast a fork, a dropped page and a copy on write. Forks, other runs and readers of the file see none.
program=$BUILD/tests/programs/endure
vdtrace -q --share "$BUILD/tests/programs:/programs" -n 'pid$target:a.out:step:entry { printf("step %d\n", arg0); }' \
    -c '/programs/endure "/programs/endure && sha256sum </programs/endure"' \
    -c 'sh -c "until [ -e /tmp/orphan ]; do sleep 0.05; done"' >out
same "$(printf 'step %d\n' 1 2 3 4 && sha256sum <"$program" && echo step 5)" "$(cat out)"
