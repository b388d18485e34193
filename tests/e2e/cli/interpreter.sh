# engines: emu
# A #! script with CRLF, in a folder with spaces, and with macro arguments.
mkdir 'my scripts'
printf '#!%s -qs\r\nBEGIN { printf("%%s %%d", $$1, $2 + 1); exit(0); }' "$VDTRACE" >'my scripts/a b.d'
chmod +x 'my scripts/a b.d'
same 'two words 42' "$('./my scripts/a b.d' 'two words' 41)"
