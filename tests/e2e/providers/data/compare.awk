# Reads the guest's /proc/net/snmp, netstat and snmp6, and then the lines of packets.d. Prints each count that differs.
/^probe\t/ {
    split($0, field, "\t")
    if (field[2] ~ / /) {
        print field[2], field[3]
        next
    }
    sum = 0
    for (i = split(field[2], terms, "+"); i > 0; i--)
        sum += counter[terms[i]]
    if (sum != field[3])
        print field[2], "is", sum, "in the guest, and", field[3], "by the probes"
    compared++
    next
}
NF == 2 { counter[$1] = $2 }
$1 ~ /:$/ && $2 ~ /^[A-Z]/ { split($0, names) }
$1 ~ /:$/ && $2 !~ /^[A-Z]/ {
    for (i = 2; i <= NF; i++)
        counter[substr($1, 1, length($1) - 1) names[i]] = $i
}
END { print (compared >= least ? "enough" : compared), "counters" }
