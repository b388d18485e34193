# engines: emu
# shellcheck disable=SC2016 # $target is D's
# With no size set, strings, stacks and speculations are whole. What a set size cuts is counted.
part=$(printf '%0200d' 7)
path=/tmp
for _ in $(seq 20); do
    path=$path/$part
done
cat >paths.d <<'D'
struct named { int number; string name; } held;

syscall::chdir:entry { self->path = "short"; self->path = copyinstr(arg0); global = self->path; }
syscall::chdir:return
{
    this->path = self->path;
    held.name = self->path;
    self->held = held;
    by_key[strjoin(global, "a")] = "first";
    by_key[strjoin(global, "b")] = global;
    @[strjoin(global, "a")] = count();
    @[strjoin(global, "b")] = count();
    printf("%s\n%s\n%s\n%s\n%s\n", self->path, global, this->path, self->held.name, by_key[strjoin(global, "b")]);
    printf("%s\n%s\n%s\n", cwd, dirname(strjoin(cwd, "/x")), cleanpath(strjoin("/./", cwd)));
    printf("%s %d\n", by_key[strjoin(global, "a")], strjoin(global, "a") == strjoin(global, "b"));
    print(global);
}
syscall::getdents64:entry /!seen++/ { self->file = fds[arg0]; printf("%s\n%s\n%s\n", fds[arg0].fi_pathname, self->file.fi_pathname, execargs); }
END { printa("%s %@d\n", @); }
D
vdtrace -qs paths.d -c "sh -c 'mkdir -p $path; cd $path; exec /bin/ls $path $path >/dev/null'" >out 2>said
same '' "$(cat said)"
same "$(printf '%s\n' "$path" "$path" "$path" "$path" "$path" "$path" "$path" "$path" 'first 0' "string \"$path\"" \
    "$path" "$path" "/bin/ls $path $path" "${path}a 1" "${path}b 1")" "$(grep . out)"

# The bytes of a copyin() end where they end, whatever an earlier firing left behind them.
same 'abcdefghijkl abcdefgh' "$(vdtrace -qn 'syscall::write:entry { printf("%s ", stringof(copyin(arg1, arg2))); }' \
    -c 'sh -c "{ printf abcdefghijkl; printf abcdefgh; } >/dev/null"' | xargs)"

deep() {
    vdtrace -q --share "$BUILD/tests/programs:/p" -c '/p/deep 3000' "$@"
}
deep -n 'syscall::getppid:entry { ustack(); @[ustack()] = count(); printf("%d %d\n", ustackdepth, stackdepth); }' >out 2>said
same '' "$(cat said)"
same '6000 2' "$(grep -c '`descend+' out) $(grep -c '`_start+' out)"
same "$(($(grep -c '`' out) / 2))" "$(awk '/^[0-9]/ { print $1 }' out)"

same "$(seq 5000)" "$(vdtrace -c 'dd if=/dev/zero of=/dev/null bs=1 count=10000 status=none' -qn '
    syscall::write:entry /pid == $target && ++n <= 5000/ { open[n] = speculation(); speculate(open[n]); printf("%d\n", n); }
    syscall::write:entry /pid == $target && n > 5000/ { commit(open[n - 5000]); }' 2>&1)"

# cuts ARGUMENT...: the kind and count of each drop.
cuts() {
    deep --format json "$@" 2>said | jq -r 'select(.type == "drop") | "\(.kind) \(.count)"' | xargs
}
same 'string 1' "$(cuts -x strsize=8 -n 'syscall::execve:entry { trace(copyinstr(arg0)); trace(execname); } syscall::getppid:entry { trace(execargs); }')"
grep -qx 'vdtrace: 1 cut string' said
same 'string 4' "$(cuts -x strsize=4 -n 'BEGIN { a = "12345"; self->b = "12345"; c["12345"] = 1; @["12345"] = count(); trace("1234"); }')"
same 'string 1' "$(cuts -n 'struct s { char name[4]; } s; BEGIN { s.name = "123"; s.name = "1234"; }')"
same 'stack 3' "$(cuts -x stackframes=1 -x ustackframes=9 -x jstackframes=2 -n 'syscall::getppid:entry { ustack(); jstack(); } fbt::do_exit:entry /pid == $target/ { @[stack()] = count(); }')"
grep -qE '^vdtrace: [0-9] cut stacks?$' said
# A script that asks for a part has lost nothing, and neither has one whose stack just fits.
same '' "$(cuts -x "ustackframes=$(awk '/^[0-9]/ { print $1 }' out)" -n 'syscall::execve:entry { trace(copyinstr(arg0, 2)); }
    syscall::getppid:entry { ustack(); ustack(2); stack(1); }')"

# Text that runs into memory which is not there is kept as far as it goes.
same 'string 1' "$(cuts -w -n "syscall::getppid:entry { this->end = (char *)(curthread->mm->env_end - 1 | 4095) + 1;
    copyout(\"$path\", (uintptr_t)this->end - 300, 300); trace(copyinstr((uintptr_t)this->end - 300)); }")"

# A long string counts for what it takes of a size that is set.
long="BEGIN { s = \"$path\"; }"
same 'record 1' "$(cuts -b 2k -n "$long BEGIN { trace(s); } BEGIN { trace(execname); }")"
same 'variable 1' "$(cuts -x dynvarsize=2k -n "$long BEGIN { self->a = execname; self->b = s; }")"
same 'speculative record 1' "$(cuts -x specsize=2k -n "$long BEGIN { speculate(speculation()); trace(s); }")"
