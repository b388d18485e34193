# engines: emu
run-page "$ROOT/docs/tutorial.md"

# The block that writes with -o shows the same a second time, in the same folder.
block=$(grep -l 'run moment' block???)
sh -e "$block" | cmp "$block.out" -
