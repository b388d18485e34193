struct endpoint {
    uint64_t received, total;
    int replies;
    string last;
};

struct endpoint endpoints[int];

server$target:::receive
{
    endpoints[arg0].received = timestamp;
    endpoints[arg0].last = copyinstr(arg1);
}

server$target:::send-reply
{
    endpoints[arg0].total += timestamp - endpoints[arg0].received;
    endpoints[arg0].replies++;
}

server$target:::send-reply
/endpoints[arg0].replies == 4/
{
    printf("%s: endpoint %d, %s, %d bytes, %d ms on average\n", probefunc, args[0], endpoints[arg0].last, args[1],
        endpoints[arg0].total / endpoints[arg0].replies / 10000000 * 10);
}
