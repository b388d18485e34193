# engines: emu
# An error names what is wrong, and not the script that came upon it.
echo 'syscall:::entry { trace(curthread->pid); }' >script.d
blames() {
    expected=$1
    shift
    for use in '-n BEGIN' '-s script.d' '-l' '-ln curthread'; do
        status=0
        # shellcheck disable=SC2086 # two words
        vdtrace "$@" $use >/dev/null 2>err || status=$?
        same "1 vdtrace: $expected" "$status $(head -c $((${#expected} + 9)) err)"
    done
}
blames 'kernel image: cannot open missing' --kernel missing
blames 'kernel image script.d: not an' --kernel script.d
blames 'debuginfo: cannot open missing' --debuginfo missing
blames "cannot share . as the guest's root" --share .:/
blames 'cannot share missing: No such file' --share missing
blames '--modules: missing is not a folder' --modules missing
ends 1 'vdtrace: cannot run the preprocessor' vdtrace -C -x cpppath=missing -n BEGIN
ends 1 'invalid probe specifier nonsense' vdtrace -n nonsense

ends 0 'under --host also holds every file that it writes; give it more with --memory' \
    vdtrace --host -qn 'END {}' -c 'tail /dev/zero'
ends 0 'give it more with --memory' vdtrace -qn 'END {}' -c 'dd if=/dev/zero of=/dev/null bs=1G count=1'
