# With one CPU traced, tick fires there.
# engines: emu
same 'tick 1 profile 1' "$(vdtrace --cpus 2 -x cpu=1 --timeout 60s -qn '
    tick-10ms /!ticked++/ { printf("tick %d ", cpu); } profile-25ms { printf("profile %d", cpu); exit(0); }')"
