# Turns bench/run's lines of `ROUND SERIES MARK VALUE` into tables. Ratios are taken within a round.

BEGIN {
    LOADS = "boot kasan-boot dd fork gzip sha256sum awk four-cpus gcc python node gzip-kernel pgbench"
}

# A machine's series may carry a word for the kernel or the vCPUs, and its boot is then a load of its own.
$2 ~ /^(vdtrace|other|qemu)-(kasan|smp)$/ {
    split($2, parts, "-")
    $2 = parts[1]
    $3 = $3 == "boot" ? parts[2] "-boot" : $3
}

# The first of each counts: the initramfs with the programs takes longer to boot.
!(($1, $2, $3) in value) {
    value[$1, $2, $3] = $4
    measured[$2] = 1
    rounds = $1 > rounds ? $1 : rounds
}

# Of one number for each round.
function summary(numbers, format,    sorted, i, j) {
    for (i = 1; i <= rounds; i++) {
        for (j = i; j > 1 && sorted[j - 1] > numbers[i]; j--)
            sorted[j] = sorted[j - 1]
        sorted[j] = numbers[i]
    }
    return sprintf(format " (" format " to " format ")",
                   (sorted[int((rounds + 1) / 2)] + sorted[int(rounds / 2) + 1]) / 2, sorted[1], sorted[rounds])
}

function seconds(series, mark,    numbers, round) {
    if (!((1, series, mark) in value))
        return "-"
    for (round = 1; round <= rounds; round++)
        numbers[round] = value[round, series, mark]
    return summary(numbers, "%.2f")
}

function report_speed(    row, names, count, i, round, ratio, mean, slowdown, on_host) {
    row = "%-15s %-22s %-22s %-22s %-22s %s\n"
    printf "\n" row, "Seconds", "vdtrace", "QEMU", "host", "times QEMU's speed", "times the host's time"
    count = split(LOADS, names)
    for (i = 1; i <= count; i++) {
        for (round = 1; round <= rounds; round++) {
            ratio[round] = value[round, "qemu", names[i]] / value[round, "vdtrace", names[i]]
            mean[round] = (i == 1 ? 1 : mean[round]) * ratio[round] ^ (1 / count)
            if (on_host = (round, "host", names[i]) in value)
                slowdown[round] = value[round, "vdtrace", names[i]] / value[round, "host", names[i]]
        }
        printf row, names[i], seconds("vdtrace", names[i]), seconds("qemu", names[i]), seconds("host", names[i]),
               summary(ratio, "%.2f"), on_host ? summary(slowdown, "%.2f") : "-"
    }
    printf row, "geometric mean", "", "", "", summary(mean, "%.2f"), ""
}

function report_pair(title, series, baseline, loads,    row, names, count, i, round, ratio, mean) {
    row = "%-30s %-22s %-22s %s\n"
    printf "\n" row, title, series, baseline, "ratio"
    count = split(loads, names)
    for (i = 1; i <= count; i++) {
        for (round = 1; round <= rounds; round++) {
            ratio[round] = value[round, series, names[i]] / value[round, baseline, names[i]]
            mean[round] = (i == 1 ? 1 : mean[round]) * ratio[round] ^ (1 / count)
        }
        printf row, names[i], seconds(series, names[i]), seconds(baseline, names[i]), summary(ratio, "%.2f")
    }
    printf row, "geometric mean", "", "", summary(mean, "%.2f")
}

function report_start(    round, ours, theirs) {
    for (round = 1; round <= rounds; round++) {
        ours[round] = value[round, "warm", "exit"] * 1e3
        theirs[round] = value[round, "qemu-boot", "boot"] * 1e3
    }
    print "\nA warm trace of `true`, the whole process"
    compare("vdtrace", ours, "QEMU's boot to init", theirs, "ms")
}

function added(round, series, baseline) {
    return (value[round, series, "writes"] - value[round, baseline, "writes"]) / writes * 1e9
}

function compare(name, numbers, other_name, others, unit,    round, ratio) {
    for (round = 1; round <= rounds; round++)
        ratio[round] = numbers[round] / others[round]
    printf "  %-28s %s %s\n  %-28s %s %s\n  %-28s %s\n", name, summary(numbers, "%.0f"), unit, other_name,
           summary(others, "%.0f"), unit, "ratio", summary(ratio, "%.3f")
}

function report_hits(    round, ours, theirs) {
    for (round = 1; round <= rounds; round++) {
        ours[round] = added(round, "probed", "bare")
        theirs[round] = (value[round, "bpftrace", "writes"] - value[round, "bpftrace", "bare-writes"]) / qemu_writes * 1e9
    }
    print "\nAdded to each hit by " clause
    compare("vdtrace", ours, "bpftrace in QEMU", theirs, "ns")
}

function report_probes(    row, names, count, i, round, ratio, more, warm) {
    row = "%-30s %-22s %s\n"
    printf "\n" row, "One-byte dd under a script", "seconds", "times its time unprobed"
    count = split("unprobed execname latency stack printf fbt", names)
    for (i = 1; i <= count; i++) {
        for (round = 1; round <= rounds; round++)
            ratio[round] = value[round, "dd-" names[i], "dd"] / value[round, "dd-unprobed", "dd"]
        printf row, "  " names[i], seconds("dd-" names[i], "dd"), summary(ratio, "%.2f")
    }
    for (round = 1; round <= rounds; round++) {
        warm[round] = value[round, "few-sites", "time"] / 1e6
        more[round] = value[round, "all-sites", "time"] / 1e6 - warm[round]
    }
    print "\nArming all of fbt:::entry"
    compare("adds", more, "a warm start", warm, "ms")
}

function report_keys(    round, few, many) {
    for (round = 1; round <= rounds; round++) {
        few[round] = added(round, "few-keys", "no-keys")
        many[round] = added(round, "many-keys", "no-keys")
    }
    print "\nAdded to each hit by @[arg2] = count()"
    compare("a million keys", many, "a thousand keys", few, "ns")
}

function report_memory(    keys, base, peak) {
    print "\nMost memory beside the guest's"
    printf "  %-28s %.0f MiB\n", "boot and workloads, probed", value[1, "workloads", "memory"]
    printf "  %-28s %.0f MiB\n", "the programs, all fbt entries", value[1, "programs", "memory"]
    base = value[1, "keys-1000", "memory"]
    printf "  %-28s %.0f MiB\n", "1000 keys", base
    for (keys = 250000; keys <= 1000000; keys *= 2) {
        peak = value[1, "keys-" keys, "memory"]
        printf "  %-28s %.0f MiB, %.0f bytes a key\n", keys " keys", peak, (peak - base) * 2 ^ 20 / (keys - 1000)
    }
}

function growth(series, mark,    round, ratio) {
    for (round = 1; round <= rounds; round++)
        ratio[round] = value[round, series "-10", mark] / value[round, series "-1", mark]
    return summary(ratio, "%.1f")
}

function report_scale(    row, names, count, i) {
    row = "%-30s %-22s %s\n"
    printf "\n" row, "Ten times the size costs", "times the time", "times the memory"
    count = split("script trace key-set", names)
    for (i = 1; i <= count; i++)
        printf row, "  " names[i], growth(names[i], "time"), growth(names[i], "memory")
}

function report_history(    round, back, run) {
    report_pair("Seconds", "checkpoints", "forgetful", "boot dd fork gzip sha256sum awk")
    for (round = 1; round <= rounds; round++) {
        back[round] = value[round, "back-10", "back"] * 1e3
        run[round] = value[round, "back-10", "run"] * 1e3
    }
    print "\nAfter ten seconds of busy guest time"
    compare("reverse-stepi", back, "the run", run, "ms")
    printf "  %-28s %.0f MiB, and %.0f after a hundred: %.2f times\n", "most memory", value[1, "back-10", "memory"] / 1024,
           value[1, "back-100", "memory"] / 1024, value[1, "back-100", "memory"] / value[1, "back-10", "memory"]
}

function compare_runs(name, series, other_name, baseline,    round, ours, theirs) {
    for (round = 1; round <= rounds; round++) {
        ours[round] = value[round, series, "time"] / 1e6
        theirs[round] = value[round, baseline, "time"] / 1e6
    }
    compare(name, ours, other_name, theirs, "ms")
}

function report_search() {
    print "\nA thousand seeds of `true`"
    compare_runs("one job", "one-job", "separate runs", "separate")
    compare_runs("one job", "one-job", "two jobs", "two-jobs")
    compare_runs("one job", "one-job", "two processes, half each", "two-halves")
    printf "  %-28s %.0f MiB, and %.0f for ten thousand: %.2f times\n", "most memory", value[1, "one-job", "memory"] / 1024,
           value[1, "more-seeds", "memory"] / 1024, value[1, "more-seeds", "memory"] / value[1, "one-job", "memory"]
}

function report_image() {
    print "\nA trace of `ls` in a Debian image"
    compare_runs("the second run", "image-second", "the first", "image-first")
}

function report_serve(    round, load) {
    print "\nBEGIN { exit(0); }, the whole process"
    compare_runs("attached", "attached", "a warm start", "unattached")
    report_pair("Seconds in a served guest", "after-scripts", "before-scripts", "dd fork gzip sha256sum awk")
    for (round = 1; round <= rounds; round++)
        load[round] = value[round, "idle", "load"] * 100
    printf "\n%-30s %s percent of a core\n", "An idle server uses", summary(load, "%.2f")
}

END {
    print "Medians of " rounds " rounds, with the least and the most"
    if ("qemu" in measured)
        report_speed()
    if ("other" in measured)
        report_pair("Seconds", "vdtrace", "other", LOADS)
    if ("four-cpus" in measured)
        report_pair("Nanoseconds an instruction", "four-cpus", "one-cpu", "dd fork gzip sha256sum awk")
    if ("warm" in measured)
        report_start()
    if ("probed" in measured)
        report_hits()
    if ("all-sites" in measured)
        report_probes()
    if ("many-keys" in measured)
        report_keys()
    if ("workloads" in measured)
        report_memory()
    if ("script-1" in measured)
        report_scale()
    if ("checkpoints" in measured)
        report_history()
    if ("separate" in measured)
        report_search()
    if ("image-first" in measured)
        report_image()
    if ("attached" in measured)
        report_serve()
}
