# engines: emu
# No time that the guest sets lies in the host's future, and the guest still reads back what it set.
mkdir out
cat >script <<'END'
mkdir -p /tmp/tree/folder && echo a >/tmp/tree/folder/file && ln -s file /tmp/tree/folder/link
cd /out
cp -a /tmp/tree copied
mkdir unpacked && tar -cC /tmp tree | tar -xC unpacked
touch -hr /tmp/tree copied/folder/link
touch -d @2040000000 ahead && touch -d @1000000000 past && mkdir epoch && touch -d @0 epoch
mv /tmp/tree moved
sleep 2
stat -c %Y ahead past epoch
END
same '2040000000 1000000000 0' "$(vdtrace --share out:/out:rw -qn 'BEGIN {}' -c 'sh -e' <script | xargs)"
touch now
same '' "$(find out -newer now)"
same 'out/epoch out/past' "$(find out -mmin +10 | sort | xargs)"
same '1000000000 0' "$(stat -c %Y out/past out/epoch | xargs)"
