/*
 * engines: emu
 * flags: -q -x nspec=2
 */
BEGIN { kept = speculation(); dropped = speculation(); printf("%d %d %d\n", kept, dropped, speculation()); }
BEGIN { speculate(kept); printf("kept\n"); }
BEGIN { speculate(dropped); printf("dropped\n"); }
BEGIN { speculate(99); printf("out of range\n"); }
BEGIN { printf("before\n"); }
BEGIN { discard(dropped); }
BEGIN { commit(kept); }
BEGIN { printf("again %d\n", speculation() != 0); exit(0); }
