# engines: emu
# A flag, -x and a pragma are one option; those that reach into the host are refused in a script.
online='cat /sys/devices/system/cpu/online'
same 0-1 "$(vdtrace -q --cpus 2 -n 'END {}' -c "$online")"
same 0-1 "$(vdtrace -q -x cpus=2 -n 'END {}' -c "$online")"
printf '#pragma D option cpus=2\nEND {}\n' >two.d
same 0-1 "$(vdtrace -qs two.d -c "$online")"

for option in kernel=k modules=. debuginfo=d initrd=i disk=d share=. host core=c console-log=l cpppath=p libdir=.; do
    printf '#pragma D option %s\nBEGIN { exit(0); }\n' $option >reach.d
    ends 1 "${option%=*}" vdtrace -s reach.d
done
printf '#pragma D option destructive\nBEGIN { freopen("file"); exit(0); }\n' >reopen.d
ends 1 'needs -w on the command line' vdtrace -s reopen.d
[ ! -e file ]
