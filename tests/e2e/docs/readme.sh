# engines: emu
run-page "$ROOT/README.md"
# The race unfolds as the page shows it.
sed -n 's/^    \(CPU [01]: \)/\1/p' "$ROOT/README.md" >shown
same 4 "$(wc -l <shown)"
same "$(cat shown)" "$(grep -h '^CPU [01]: ' block*.out)"
