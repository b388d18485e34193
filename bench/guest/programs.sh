#!/bin/sh
# The benchmark's real programs, in a root that bench/make-images has made. Each prints an answer, and then a mark.
# The arguments are which to run, if not all.
set -eu
cd /bench

[ $# -gt 0 ] || set -- gcc python node gzip-kernel pgbench
for load; do
    case $load in
    gcc) gcc -O2 -w -c source.i -o /tmp/source.o && md5sum </tmp/source.o ;;
    python) python3 words.py ;;
    node) node words.js ;;
    gzip-kernel) /usr/bin/gzip <kernel | wc -c ;;
    pgbench)
        postgresql=$(echo /usr/lib/postgresql/*/bin)
        "$postgresql/pg_ctl" -D /database -l /dev/null start >/dev/null
        echo "mark database"
        "$postgresql/pgbench" -n -h /tmp -t 3000 --random-seed 1 postgres | grep 'actually processed'
        ;;
    esac
    echo "mark $load"
    [ "$load" != pgbench ] || "$postgresql/pg_ctl" -D /database stop >/dev/null
done
