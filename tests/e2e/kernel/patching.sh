# timeout: 900
# The kernel patches its text under our probes, and notices nothing. The rig gets a sample that covers the patchers.
probes='fbt:::'
[ "$ENGINE" = emu ] || probes='fbt::vfs_*:, fbt::*text_poke*:, fbt::*jump_label*:, fbt::*static_call*:, fbt::*static_key*:,
    fbt::*kprobe*:, fbt::ftrace_*code*:, fbt::arch_ftrace*:, fbt::tracepoint_*:, fbt::*_module:, fbt::__schedule:, fbt:dummy::'
vdtrace -q --stats --fail-on-oops --share "$HERE/data:/data" -c 'sh /data/patch' -n "$probes"' { n++; }
    fbt:dummy:dummy_init_module:entry { inits++; }
    END { printf("inits %d, busy %d\n", inits, n > 5000); }' >out 2>stats
cat stats >&2
same 'tainted 0 clean inits 2, busy 1' "$(xargs <out)"
[ "$ENGINE" = emu ] ||
    [ "$(sed -n 's/^vdtrace: breakpoint exits: //p' stats)" -le $(($(sed -n 's/^vdtrace: hits: //p' stats) * 101 / 100)) ]
