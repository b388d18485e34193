# engines: emu
cc -Wall -Wextra -Werror -fsanitize=address -I"$ROOT/consumer/include" "$HERE/data/consumer.c" \
    -L"$BUILD" -Wl,-rpath,"$BUILD" -lvdtrace -o consumer
./consumer
