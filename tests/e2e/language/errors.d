/*
 * engines: emu
 * flags: -q
 */
int zero;
BEGIN { printf("lost\n"); trace(*(int *)8); }
BEGIN /(1 / zero)/ { printf("never\n"); }
BEGIN { printf("goes on\n"); exit(0); }
ERROR { printf("clause %d, action %d, fault %d at %d\n", arg1, arg2, arg4, arg5); }
