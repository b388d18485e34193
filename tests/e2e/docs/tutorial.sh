# engines: emu
run-page "$ROOT/docs/tutorial.md"
