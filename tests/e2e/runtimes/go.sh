# engines: emu
# shellcheck disable=SC2016 # $target is D's
# Go's arguments are read from its own registers, a call that grows its stack is one call, and stripping loses no name.
export GOCACHE="$PWD/cache" GOFLAGS='' CGO_ENABLED=0
go build -o plain "$HERE/data/hot.go"
go build -o stripped -ldflags='-s -w' "$HERE/data/hot.go"
go build -o moved -buildmode=pie -ldflags='-s -w' "$HERE/data/hot.go"

same '-3 seven 20 300 4000 4324' "$(vdtrace --strict --host -c ./plain -qn '
    pid$target:a.out:main.mixed:entry {
        printf("%d %s %d %d %d ", args[0], copyinstr((uintptr_t)args[1].str, args[1].len), args[3]->y, args[4].x, args[5]);
    }
    pid$target:a.out:main.mixed:return { printf("%d", args[1]); }')"

for program in plain stripped moved; do
    same "$program 500 500 124750 main.hot main.middle main.main runtime.main runtime.goexit" "$program $(vdtrace --strict --host -c ./$program -qn '
        pid$target:a.out:main.down:entry { entries++; total += arg0; }
        pid$target:a.out:main.down:return { returns++; }
        profile-997 /pid == $target/ { @[ustack()] = count(); }
        END { printf("%d %d %d", entries, returns, total); trunc(@, 1); printa("%k", @); }' |
        sed 's/.*`//; s/+.*//; s/\.abi0//' | xargs)"
done
