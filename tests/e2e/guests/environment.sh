# engines: emu
# shellcheck disable=SC2016 # $target is D's
# --env and --workdir hold for commands and system(), and decide which program runs and is probed.
unset ABSENT
OWN='a b' vdtrace -qw --workdir /tmp --env A=1 --env 'A=x=$y "z"' --env EMPTY= --env OWN --env ABSENT --env HOME=/home \
    -n 'END { system("echo $PWD $OWN"); }' -c env >out
cat >expected <<'END'
PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
HOME=/home
TERM=linux
A=x=$y "z"
EMPTY=
OWN=a b
/tmp a b
END
grep . out | diff expected -

ends 1 'cannot enter the working directory /missing' vdtrace --workdir /missing -n BEGIN -c true
ends 2 'env takes NAME or NAME=VALUE' vdtrace --env =1 -n BEGIN
printf '#pragma D option env=HOME\nBEGIN {}\n' >reads.d
ends 1 "reads the host's environment" vdtrace -es reads.d

mkdir plain bin lib
echo 'int from_library(int n) { return n; }' | cc -g -shared -fPIC -x c - -o lib/libown.so
echo 'int from_library(int); int main(void) { return from_library(0); }' | cc -x c - -Llib -lown -o bin/uname
touch plain/uname
program='pid$target:libown:from_library:entry { printf("mine %d", args[0]); }'
same 'mine 0' "$(PATH=$PWD/plain:bin:$PATH vdtrace --host --env LD_LIBRARY_PATH=lib -qn "$program" -c uname)"
same 'mine 0' "$(vdtrace --host --workdir bin --env PATH=/missing: --env LD_LIBRARY_PATH=../lib -qn "$program" -c uname)"

# Children search the user's PATH too, and root's folders after it.
same /bin:/own:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin \
    "$(PATH=/bin:/own "$VDTRACE" --engine emu --host -qn 'END {}' -c 'printenv PATH')"
