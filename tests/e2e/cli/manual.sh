# engines: emu
# Each flag is in the help, the man page and the completions, and each option in its page of the manual.
vdtrace --help >help
sed 's/\\-/-/g' "$ROOT/packaging/vdtrace.1.in" >page
sed -n 's/^ *{"\([a-z-]*\)", [a-z]*_argument.*/\1/p' "$ROOT/consumer/cli/request.c" | grep -vxE 'help|version' >flags
[ "$(wc -l <flags)" -gt 20 ]
while read -r flag; do
    for file in help page "$ROOT/packaging/completion.zsh"; do
        grep -qE -e "[-{,]${flag}[^a-z-]|--$flag\$" "$file" || same "--$flag in $file" nothing
    done
done <flags

sed -n 's/^ *X([A-Z_]*, *"\([a-z-]*\)".*/\1/p' "$ROOT/session/options.h" | while read -r option; do
    grep -qF "\`$option\`" "$ROOT/docs/options.md" || same "$option in docs/options.md" nothing
done

completions() {
    bash -c '. "$ROOT/packaging/completion.bash"; COMP_WORDS=(vdtrace "$@") COMP_CWORD=$#
        _vdtrace vdtrace; echo "${COMPREPLY[*]}"' bash "$@"
}
same '--from-boot' "$(completions --fr)"
same 'folded flamegraph' "$(completions --format f)"
