/* A request at the socket of --serve. One that is taken says the same when it is sent again. */
#include "consumer/cli/serve/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool recode(struct span bytes, struct text *out)
{
    struct cli_request request = {0};
    const bool is_taken = wire_decode(bytes, &request);
    if (is_taken)
        wire_encode(&request, out);
    if (request.compile_flags & DTRACE_C_CPP)
        abort();
    request_free(&request);
    return is_taken;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_TEXT struct text once = {0}, twice = {0};
    if (recode((struct span){data, size}, &once) &&
        (!recode((struct span){(const uint8_t *)once.data, once.length}, &twice) || once.length != twice.length ||
         memcmp(once.data, twice.data, once.length) != 0))
        abort();
    return 0;
}
