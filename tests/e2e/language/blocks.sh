# engines: emu
# A clause with `if` does what the same statements do without it.
vdtrace -qx nspec=3 -n '
    BEGIN { kept = speculation(); dropped = speculation(); late = speculation(); }
    BEGIN { speculate(dropped); printf("a"); if (1) { if (pid) { printf("b"); } } else { printf("c"); } printf("d"); }
    BEGIN { speculate(kept); if (pid == 0) { printf("e"); } else { printf("kept "); } printf("too "); }
    BEGIN { if (pid) { speculate(late); } printf("f"); }
    BEGIN { if (pid == 0) { speculate(late); } printf("plain "); }
    BEGIN { if (pid) { commit(kept); } discard(dropped); discard(late); }
    BEGIN { printf("g"); if (pid) { printf("h"); trace(*(int *)8); } printf("i"); }
    ERROR { if (arg5 == 8) { printf("fault "); } }
    BEGIN /pid == 0/ { if (1) { printf("j"); } }
    BEGIN { exit(3); if (pid) { printf("after "); } printf("exit "); }
    BEGIN { printf("k"); }' >out 2>errors || status=$?
same '3 after exit fault kept plain too' "$status $(xargs -n 1 <out | sort | xargs)"
same 1 "$(grep -c 'invalid address' errors)"

refused() { ends 1 "$1" vdtrace -wx errtags -e -n "BEGIN { $2 }"; }
refused D_AGG_SPEC 'speculate(1); if (pid) { @ = count(); }'
refused D_EXIT_SPEC 'if (pid) { speculate(1); } else { x = 1; } exit(0);'
refused D_ACT_SPEC 'speculate(1); if (pid) { x = 1; } else { stop(); }'
vdtrace -e -n 'BEGIN { if (pid) { speculate(1); trace(1); } else { @ = count(); } }'

# The first block that exits gives the status.
ends 3 '' vdtrace -qn 'BEGIN { if (1) { exit(3); } exit(1); }'
