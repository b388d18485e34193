# engines: emu
ends 2 'usage: vdtrace' "$VDTRACE"
ends 2 'unknown flag -y' vdtrace -y
ends 2 'unknown flag --kernal' vdtrace --kernal x -n BEGIN
ends 2 '-n needs a value' vdtrace -n
ends 2 'no probes specified' vdtrace -c true
ends 2 'only one of -l, -h, -G and --check-kernel' vdtrace -l -h -n BEGIN
ends 2 'invalid pid: 1x' vdtrace -p 1x -n BEGIN
ends 2 'quote' vdtrace -c 'echo "open' -n BEGIN
ends 2 'Invalid option name' vdtrace -x nosuch -n BEGIN
ends 2 '64' vdtrace --cpus 65 -n BEGIN
ends 2 'a size such as' vdtrace --memory lots -n BEGIN
ends 2 'text|json' vdtrace --format xml -n BEGIN
ends 1 'failed to open no such.d' vdtrace -s 'no such.d'
ends 1 '--seed needs the emulator' vdtrace --engine kvm --seed 1 -n BEGIN
ends 1 'cannot share missing' vdtrace --share missing -n BEGIN
ends 1 'Destructive actions not allowed' vdtrace -n 'BEGIN { panic(); }'

vdtrace -V | grep -q '^vdtrace: vdtrace [0-9]'
vdtrace --help >help
[ "$(wc -l <help)" -le 24 ]
[ "$(wc -L <help)" -le 80 ]
