# engines: emu
# shellcheck disable=SC2016 # $target is D's
# A description that waits for a process and never matches is an error after all, unless -Z is given.
ends 1 "'pid1000:libc:mallocx:entry' never matched" vdtrace --host -qn 'pid$target:libc:mallocx:entry {}' \
    -n 'pid$target:libc:exit:entry { @ = count(); }' -c /bin/true >out
same 1 "$(xargs <out)"
ends 1 "'nothing*:::' never matched" vdtrace -qn 'nothing*::: {} tick-1ms { exit(0); }'
ends 0 '' vdtrace --strict -Zqn 'nothing$target::: {}' -c true
ends 0 '' vdtrace -x zdefs -qn 'nothing$target::: {}' -c true
ends 1 'No probe matches' vdtrace --host -ln 'pid$target:libc:mallocx:entry' -c /bin/true >out
