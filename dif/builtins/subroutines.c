/* The subroutines on memory and numbers. */
#include <arpa/inet.h>

#include "base/random.h"
#include "dif/runtime/internal.h"

/* Unlike that of IPv6, this family has one number everywhere. */
#define GUEST_AF_INET 2

static bool allocate(struct dif_call *call, uint64_t size)
{
    void *bytes = dif_scratch(call->runtime, size, &call->result);
    if (bytes)
        memset(bytes, 0, size);
    return bytes;
}

/* A terminator follows the bytes, so that stringof() of them does not run on into what an earlier firing left. */
static bool copy_in(struct dif_call *call, uint64_t source, uint64_t size)
{
    char *bytes = dif_scratch(call->runtime, size + (size < UINT64_MAX), &call->result);
    if (!bytes || !dif_read(call->runtime, source, bytes, size))
        return false;
    bytes[size] = '\0';
    return true;
}

/* A script that asks for no more than `most` characters has lost nothing. */
static bool read_at_most(struct dif_runtime *runtime, uint64_t address, uint64_t most, size_t limit,
                         struct string *string)
{
    return most <= limit ? dif_read_prefix(runtime, address, most, string)
                         : dif_read_string(runtime, address, limit, string);
}

static bool copy_in_string(struct dif_call *call)
{
    struct string string;
    const uint64_t most = call->count > 1 ? call->arguments[1] : UINT64_MAX;
    return read_at_most(call->runtime, call->arguments[0], most, call->runtime->longest_string - 1, &string) &&
           dif_scratch_string(call->runtime, string, &call->result);
}

static bool copy_into(struct dif_runtime *runtime, uint64_t destination, uint64_t source, uint64_t size)
{
    uint8_t *bytes = dif_writable(runtime, destination, size);
    return bytes && dif_read(runtime, source, bytes, size);
}

static bool write_guest(struct dif_runtime *runtime, uint64_t address, const void *data, size_t size)
{
    const size_t done = runtime->guest.write(runtime->firing.context, address, data, size);
    return done == size || dif_raise(runtime, DIF_FAULT_BADADDR, address + done);
}

static bool copy_out(struct dif_runtime *runtime, uint64_t destination, uint64_t source, uint64_t size)
{
    uint64_t unused;
    void *bytes = dif_scratch(runtime, size, &unused);
    return bytes && dif_read(runtime, source, bytes, size) && write_guest(runtime, destination, bytes, size);
}

/* The terminator goes too, if there is room for it. */
static bool copy_out_string(struct dif_runtime *runtime, uint64_t destination, uint64_t source, uint64_t size)
{
    struct string string;
    return read_at_most(runtime, source, size, runtime->longest_string, &string) &&
           write_guest(runtime, destination, string.text, string.length) &&
           (string.length == size || write_guest(runtime, destination + string.length, "", 1));
}

static bool name_internet_address(struct dif_call *call, int family, uint64_t source)
{
    struct in6_addr address;
    if (!dif_read(call->runtime, source, &address, family == AF_INET ? sizeof(struct in_addr) : sizeof address))
        return false;
    char name[INET6_ADDRSTRLEN];
    if (call->subroutine == DIF_SUBR_INET_NTOA6 && (IN6_IS_ADDR_V4MAPPED(&address) || IN6_IS_ADDR_V4COMPAT(&address)))
        inet_ntop(AF_INET, &address.s6_addr32[3], name, sizeof name);
    else
        inet_ntop(family, &address, name, sizeof name);
    return dif_scratch_string(call->runtime, (struct string){name, strlen(name)}, &call->result);
}

static bool name_address_of_family(struct dif_call *call, uint64_t family, uint64_t source)
{
    const struct dif_dialect *dialect = call->runtime->dialect;
    if (family != GUEST_AF_INET && !(dialect && family == dialect->af_inet6))
        return dif_raise(call->runtime, DIF_FAULT_ILLOP, 0);
    return name_internet_address(call, family == GUEST_AF_INET ? AF_INET : AF_INET6, source);
}

static bool give(struct dif_call *call, uint64_t result)
{
    call->result = result;
    return true;
}

/* A store to a register is an expression, and gives its value. */
static bool change_guest(struct dif_call *call, struct dif_change change)
{
    struct dif_runtime *const runtime = call->runtime;
    struct dif_fault *const fault = dif_default_fault(runtime);
    call->result = change.value;
    return change.size <= sizeof change.value && runtime->guest.change(runtime->firing.context, &change, fault);
}

/* The arguments are the members of a stack's expression. */
static bool keep_stack(struct dif_call *call, uint64_t kind, uint64_t frames, bool is_limit)
{
    const struct dif_expression stack = {
        .type = {kind == DIF_VALUE_USTACK ? DIF_VALUE_USTACK : DIF_VALUE_STACK, .size = (uint16_t)frames},
        .size_is_limit = is_limit};
    return give(call, dif_keep_stack(call->runtime, &stack));
}

static bool compute(struct dif_call *call)
{
    struct dif_runtime *runtime = call->runtime;
    const uint64_t a = call->arguments[0], b = call->arguments[1], c = call->arguments[2];
    switch (call->subroutine) {
    case DIF_SUBR_RAND: return give(call, random_next(&runtime->random) & INT32_MAX);
    case DIF_SUBR_SPECULATION: return give(call, dif_speculation_open(runtime));
    case DIF_SUBR_ALLOCA: return allocate(call, a);
    case DIF_SUBR_BCOPY: return copy_into(runtime, b, a, c);
    case DIF_SUBR_COPYIN: return copy_in(call, a, b);
    case DIF_SUBR_COPYINSTR: return copy_in_string(call);
    case DIF_SUBR_COPYINTO: return copy_into(runtime, c, a, b);
    case DIF_SUBR_COPYOUT: return copy_out(runtime, b, a, c);
    case DIF_SUBR_COPYOUTSTR: return copy_out_string(runtime, b, a, c);
    case DIF_SUBR_HTONS:
    case DIF_SUBR_NTOHS: return give(call, __builtin_bswap16((uint16_t)a));
    case DIF_SUBR_HTONL:
    case DIF_SUBR_NTOHL: return give(call, __builtin_bswap32((uint32_t)a));
    case DIF_SUBR_HTONLL:
    case DIF_SUBR_NTOHLL: return give(call, __builtin_bswap64(a));
    case DIF_SUBR_INET_NTOP: return name_address_of_family(call, a, b);
    case DIF_SUBR_INET_NTOA: return name_internet_address(call, AF_INET, a);
    case DIF_SUBR_INET_NTOA6: return name_internet_address(call, AF_INET6, a);
    case DIF_SUBR_OVERRIDE: return change_guest(call, (struct dif_change){DIF_CHANGE_CALL, .value = a});
    case DIF_SUBR_POKE: return change_guest(call, (struct dif_change){DIF_CHANGE_MEMORY, b, a, c});
    case DIF_SUBR_SET_REGS: return change_guest(call, (struct dif_change){DIF_CHANGE_REGISTER, b, .place = a});
    case DIF_SUBR_SET_UREGS: return change_guest(call, (struct dif_change){DIF_CHANGE_USER_REGISTER, b, .place = a});
    case DIF_SUBR_KEEP_STACK: return keep_stack(call, a, b, c);
    case DIF_SUBR_KEEP_STRING: return give(call, a) && dif_keep_string(runtime, &call->result);
    case DIF_SUBR_WATCH: return runtime->guest.watch(runtime->firing.context, a, b, dif_default_fault(runtime));
    case DIF_SUBR_UNWATCH: runtime->guest.unwatch(runtime->firing.context, a); return true;
    default: return dif_call_string_subroutine(call);
    }
}

bool dif_call(struct dif_runtime *runtime, enum dif_subroutine subroutine, uint64_t *result)
{
    const struct dif_subroutine_info *info = &dif_subroutines[subroutine];
    /* One without arguments takes no notice of the tuple. */
    struct dif_call call = {
        .runtime = runtime, .subroutine = subroutine, .count = info->most ? runtime->tuple.count : 0};
    if (call.count < info->fewest || call.count > info->most)
        return dif_raise(runtime, DIF_FAULT_ILLOP, 0);
    for (size_t i = 0; i < call.count; i++)
        call.arguments[i] = runtime->tuple.items[i].value;
    const bool ok = compute(&call);
    *result = call.result;
    return ok;
}
