# engines: emu
# timeout: 900
# GNU Mach, a real kernel that is not Linux, is traced by its DWARF until it finds that it has no servers to start.
"$ROOT/guest-images/unpack-package" files trixie mach gnumach-image-1.8-amd64-up-dbg >&2
vdtrace -q --kernel mach/boot/gnumach-*-dbg.gz --append console=com0 --timeout 120s -n '
    fbt::kmem_cache_init:entry /!first++/ { printf("%s\n", stringof(args[1])); stack(3); }
    fbt::kmem_cache_alloc:entry /stringof(args[0]->name) == "thread"/ { allocated++; }
    fbt::thread_create:return /args[1] == 0/ { created++; }
    fbt::Panic:entry { printf("%d\n", created > 1 && created == allocated); exit(0); }' >trace
same 'vm_object vm_object_bootstrap vm_mem_bootstrap setup_main 1' "$(sed 's/.*`//; s/+.*//' trace | xargs)"
