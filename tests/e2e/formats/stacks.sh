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

text_of() {
    xmllint --xpath "string(//*[@id = '$1'])" graph.svg
}
same 'fbt::vfs_write:entry in dd if=/dev/zero of=/dev/null bs=1 count=25 status=none' "$(text_of title)"
same '25 events, kernelkeys' "$(text_of total), $(text_of key)"

# One thin tower does not push the rest off the first screen.
vdtrace --format flamegraph -x title='<b>' -x unit=ms -qn "BEGIN { @wide = sum(99); @thin[$(seq -s , 60)] = sum(1); exit(0); }" >graph.svg
same '<b>, 100 ms, Show all 62 rows, 610' "$(text_of title), $(text_of total), $(text_of rows), $(xmllint --xpath 'string(/*/@height)' graph.svg)"
