# engines: emu
# gdb opens the core of a crash: the small kernel's with its symbols, and Linux's by address.
ends 125 'triple fault' vdtrace -q --kernel "$BUILD/guests/hostile" --append triple-fault --core core -n 'BEGIN {}'
gdb -nx -batch -ex bt -ex 'print last_round' "$BUILD/guests/hostile" core >session 2>&1
grep -q '^#0 .*triple_fault' session
grep -qx '$1 = 1' session

ends 125 'sysrq' vdtrace -q --cpus 2 --core core -o addresses -c 'sh -c "echo c >/proc/sysrq-trigger"' \
    -n 'PANIC { printf("%d %#x %#x %#x", cpu, (uintptr_t)&`linux_banner, (uintptr_t)curthread->comm, (uintptr_t)&`panic); }'
read -r cpu banner name panic <addresses || true
gdb -nx -batch -ex "x/s $banner" -ex "x/s $name" -ex 'thread apply all print/x $pc' -ex 'info threads' -c core >session 2>&1
grep -q '"Linux version ' session
grep -q '"sh"' session
pc=$(sed -n "/^Thread $((cpu + 1)) /{ n; s/.* = //p; }" session)
[ $((0x${pc#0xffffffff} - 0x${panic#0xffffffff})) -le 9 ] # past endbr64 and the ftrace site
same 2 "$(grep -cE '^[* ] +[0-9]+ +LWP' session)"
readelf -n core | grep -q VMCOREINFO
