# engines: emu
# Folded stacks and the flame graph hold every sample, and a hostile name stays text.
cat >script.d <<'END'
fbt::vfs_write:entry /pid == $target/ { @["<a b=\"&\">;\033", stack(2)] = count(); }
END
run() {
    vdtrace --format "$1" -qs script.d -c 'dd if=/dev/zero of=/dev/null bs=1 count=25 status=none'
}
run folded
run flamegraph >graph.svg
xmllint --xpath '//*[local-name() = "g"]/*[local-name() = "title"]/text()' graph.svg
same 0 "$(xmllint --xpath 'count(//*[local-name() = "a"] | //@*[local-name() = "href"])' graph.svg)"
