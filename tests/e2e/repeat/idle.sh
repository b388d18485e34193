# engines: emu
# timeout: 60
# Idle time is skipped, so ten guest minutes fit this test's timeout. With --realtime it is slept through.
same 600 "$(vdtrace -qn 'BEGIN { t = timestamp; } tick-600s { trace((timestamp - t) / 1000000000); exit(0); }')"
ends 124 '' vdtrace --realtime --timeout 1s -qn 'tick-20s { exit(0); }'
