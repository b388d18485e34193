# engines: emu
run-page "$ROOT/README.md"
