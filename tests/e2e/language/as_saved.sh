# engines: emu
# Scripts work as editors save them, and what cannot work is named.
runs() {
    # shellcheck disable=SC2059 # the format is the script
    printf "$1" >'my script.d'
    same 'é ok' "$(vdtrace -s 'my script.d')"
    same 'é ok' "$(vdtrace -Cs 'my script.d')"
}
body='BEGIN { /* ☃ */ printf("é ok"); exit(0); }'
runs "#!/usr/bin/vdtrace -s\r\n#pragma D option quiet\r\n$body\r\n"
runs "\357\273\277#pragma D option quiet\n$body"
runs "\357\273\277#!/usr/bin/vdtrace -s\r\n$body\r\n#pragma D option quiet"

ends 1 'curly quote' vdtrace -n 'BEGIN { trace(“text”); }'
ends 1 'no-break space' vdtrace -n "$(printf 'BEGIN {\302\240exit(0); }')"
echo 'BEGIN { exit(0); }' | iconv -t UTF-16 >wide.d
ends 1 UTF-16 vdtrace -s wide.d
