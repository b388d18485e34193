# engines: emu
# Races between a program's threads are found on one vCPU and on two, and a correct program never fails.
# shellcheck source=tests/e2e/debug/data/common.sh
. "$HERE/../debug/data/common.sh"
cp "$BUILD/tests/programs/racy" .
set -- vdtrace --chaos --share .:/test -c
deposit=racy.c:$(grep -n 'the deposit' "$ROOT/tests/programs/racy.c" | cut -d : -f 1)

"$@" '/test/racy lost' --seeds 1000 --minimize --format json >document 2>said || true
has said 'fails: /test/racy exited with status 3' 'needs 1 delay' "deposit.* at .*$deposit\$" 'writes .* \(racy`balance\)' "$deposit\$"
same 'racy`balance' "$(jq -r 'select(.type == "failure").delays[0].variable' document)"
ends 134 'terminated by SIGABRT' "$@" '/test/racy order' --seeds 1000 --cpus 2
ends 125 'fails: the guest is hung' "$@" '/test/racy deadlock' --seeds 1000
"$@" '/test/racy locked' --seeds 150 --cpus 2 --strict

# The first failure is the same for any jobs and any range, and as a single run with any script.
seed=$(jq 'select(.type == "failure").seed' document)
ends 3 "seed $seed fails" "$@" '/test/racy lost' --seeds "$seed-1000" --jobs 3 -qn 'pid$target::deposit: { @ = count(); }' >/dev/null
ends 3 '' "$@" '/test/racy lost' --seed "$seed" --exit-status
