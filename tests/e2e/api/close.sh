# engines: emu
# dtrace_close flushes a writable disk, though the consumer has not even stopped tracing.
cc -Wall -Wextra -Werror -I"$ROOT/consumer/include" "$HERE/data/close.c" -L"$BUILD" -Wl,-rpath,"$BUILD" -lvdtrace -o close
truncate -s 1M disk
./close
same kept "$(head -n 1 disk)"
