# engines: emu
# The kernel's own self-tests pass for its ciphers and hashes in AES-NI, PCLMUL and AVX.
vdtrace -q --fail-on-oops --append cryptomgr.notests=0 -n 'BEGIN {}' -c sh >drivers <<'END'
for module in aesni-intel ghash-clmulni-intel crc32-pclmul crct10dif-pclmul sha1-ssse3 sha256-ssse3 sha512-ssse3 \
    chacha-x86_64 poly1305-x86_64 camellia-aesni-avx2 serpent-avx2 twofish-avx-x86_64 cast6-avx-x86_64; do
    modprobe $module
done 2>/dev/null
awk '$1 == "driver" { driver = $3 } $1 == "selftest" { print driver, $3 }' /proc/crypto
END
same '' "$(grep . drivers | grep -v ' passed$')"
[ "$(grep -cE 'aesni|avx|clmul' drivers)" -gt 15 ]
