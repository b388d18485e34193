# engines: emu
# In lock step the guest waits at each drain, however late the consumer comes. Setting realtime turns that on too.
cc -Wall -Wextra -Werror -I"$ROOT/consumer/include" "$HERE/data/lockstep.c" -L"$BUILD" -Wl,-rpath,"$BUILD" -lvdtrace -o lockstep
same 'one at a time' "$(./lockstep lockstep on)"
same 'one at a time' "$(./lockstep realtime off)"
same 'several' "$(./lockstep realtime off lockstep off)"
