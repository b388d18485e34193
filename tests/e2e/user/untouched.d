/* flags: -q --share "$BUILD/tests/programs:/programs" -c /programs/untouched */
syscall::openat:entry /pid == $target/ { printf("[%s]\n", copyinstr(arg1)); }
ERROR { printf("unreadable\n"); }
