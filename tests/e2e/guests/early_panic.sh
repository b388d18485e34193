# engines: emu
# A panic before the kernel has a console, or an init, is told as one.
ends 125 'vdtrace: kernel panic: ' vdtrace -q --timeout 60s --append 'memmap=600M$0' -n 'BEGIN {}' -c true
ends 125 'vdtrace: kernel panic: VFS: Unable to mount root' vdtrace -q --timeout 60s --append rdinit=/absent -n 'BEGIN {}' -c true
