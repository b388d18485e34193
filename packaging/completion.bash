# Bash completion for vdtrace.
# shellcheck shell=bash

_vdtrace_offer() {
    mapfile -t COMPREPLY < <(compgen "$@")
}

_vdtrace() {
    local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]}
    COMPREPLY=()
    case $flag in
    --isa) _vdtrace_offer -W 'x86-64-v2 x86-64-v3' -- "$word" ;;
    --engine) _vdtrace_offer -W 'auto kvm emu' -- "$word" ;;
    --format) _vdtrace_offer -W 'text json folded flamegraph perfetto' -- "$word" ;;
    -P) _vdtrace_offer -W 'dtrace fbt io ip kinst line lockstat mib proc profile rawtp sched sdt syscall sysinfo tcp udp vminfo watch' -- "$word" ;;
    -I | -L | --modules | --share | --workdir)
        compopt -o filenames 2>/dev/null
        _vdtrace_offer -d -- "$word"
        ;;
    *) [[ $word != -* ]] || _vdtrace_offer -W "$("$1" --help | grep -oE -- ' --?[A-Za-z][a-z-]*')" -- "$word" ;;
    esac
}

complete -o default -F _vdtrace vdtrace
