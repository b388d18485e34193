/* The subroutines on strings. */
#include "dif/runtime/internal.h"

#define MOST_BASE 36

static const char digits[MOST_BASE + 1] = "0123456789abcdefghijklmnopqrstuvwxyz";

static bool argument(struct dif_call *call, size_t index, struct string *string)
{
    return dif_read_string(call->runtime, call->arguments[index], call->runtime->longest_string, string);
}

static struct string slice(struct string string, size_t start, size_t end)
{
    return (struct string){string.text + start, end - start};
}

static bool give_string(struct dif_call *call, struct string string)
{
    return dif_scratch_string(call->runtime, string, &call->result);
}

/* A copy in scratch, to be changed in place. NULL after a fault. */
static char *give_copy(struct dif_call *call, struct string string)
{
    return give_string(call, string) ? (char *)dif_memory_at(call->runtime, call->result) : NULL;
}

static bool join(struct dif_call *call, struct string first)
{
    struct string second;
    if (!argument(call, 1, &second))
        return false;
    const size_t length = first.length + second.length;
    if (length >= call->runtime->longest_string)
        return dif_raise(call->runtime, DIF_FAULT_NOSCRATCH, 0);
    char *joined = dif_scratch(call->runtime, length + 1, &call->result);
    if (!joined)
        return false;
    memmove(joined, first.text, first.length);
    memmove(joined + first.length, second.text, second.length);
    joined[length] = '\0';
    return true;
}

/* A negative start or count is from the end. What lies outside the string is left out. */
static bool substring(struct dif_call *call, struct string string)
{
    const __int128 length = string.length, index = (int64_t)call->arguments[1];
    const __int128 count = call->count > 2 ? (int64_t)call->arguments[2] : INT64_MAX;
    const __int128 start = index < 0 ? length + index : index;
    const __int128 end = count < 0 ? length + count : MIN(start + count, length);
    if (end <= MAX(start, 0) || (start < 0 && count < 0))
        return give_string(call, slice(string, 0, 0));
    return give_string(call, slice(string, (size_t)MAX(start, 0), (size_t)end));
}

static bool find_character(struct dif_call *call, struct string string)
{
    const char wanted = (char)call->arguments[1];
    const char *found = !wanted                               ? string.text + string.length
                        : call->subroutine == DIF_SUBR_STRCHR ? memchr(string.text, wanted, string.length)
                                                              : memrchr(string.text, wanted, string.length);
    call->result = found ? call->arguments[0] + (uint64_t)(found - string.text) : 0;
    return true;
}

/* These two give -1 for none. A start outside the string is moved to its nearer end, as in Perl. */
static int64_t find_forward(struct string string, struct string part, int64_t from)
{
    const size_t start = (size_t)MIN(MAX(from, 0), (int64_t)string.length);
    const char *found = memmem(string.text + start, string.length - start, part.text, part.length);
    return found ? found - string.text : -1;
}

static int64_t find_backward(struct string string, struct string part, int64_t from)
{
    if (from < 0 && !part.length)
        return 0;
    for (int64_t start = MIN(from, (int64_t)string.length - (int64_t)part.length); start >= 0; start--)
        if (!memcmp(string.text + start, part.text, part.length))
            return start;
    return -1;
}

static bool find_string(struct dif_call *call, struct string string)
{
    struct string part;
    if (!argument(call, 1, &part))
        return false;
    const bool backward = call->subroutine == DIF_SUBR_RINDEX;
    const int64_t from = call->count > 2 ? (int64_t)call->arguments[2] : backward ? INT64_MAX : 0;
    const int64_t index = backward ? find_backward(string, part, from) : find_forward(string, part, from);
    if (call->subroutine == DIF_SUBR_STRSTR)
        call->result = index < 0 ? 0 : call->arguments[0] + (uint64_t)index;
    else
        call->result = (uint64_t)index;
    return true;
}

static bool next_token(struct dif_call *call)
{
    uint64_t *place = &call->runtime->firing.next_token;
    const uint64_t address = call->arguments[0] ? call->arguments[0] : *place;
    struct string string, separators;
    if (!argument(call, 1, &separators) ||
        !dif_read_string(call->runtime, address, call->runtime->longest_string, &string))
        return false;
    size_t start = 0;
    while (start < string.length && memchr(separators.text, string.text[start], separators.length))
        start++;
    size_t end = start;
    while (end < string.length && !memchr(separators.text, string.text[end], separators.length))
        end++;
    *place = address + end;
    return start == end || give_string(call, slice(string, start, end));
}

static char lower_case(char c)
{
    return c >= 'A' && c <= 'Z' ? (char)(c - 'A' + 'a') : c;
}

static char upper_case(char c)
{
    return c >= 'a' && c <= 'z' ? (char)(c - 'a' + 'A') : c;
}

static bool change_case(struct dif_call *call, struct string string, char (*change)(char))
{
    char *copy = give_copy(call, string);
    for (char *c = copy; c && *c; c++)
        *c = change(*c);
    return copy;
}

/* ---- Numbers ---- */

static bool base_of(struct dif_call *call, uint32_t *base)
{
    const uint64_t given = call->count > 1 ? call->arguments[1] : 10;
    *base = (uint32_t)given;
    return (given >= 2 && given <= MOST_BASE) || dif_raise(call->runtime, DIF_FAULT_ILLOP, 0);
}

/* Only a decimal has a sign. Octal and hexadecimal have C's prefixes. */
static bool format_number(struct dif_call *call)
{
    uint32_t base;
    if (!base_of(call, &base))
        return false;
    const uint64_t number = call->arguments[0];
    const bool negative = base == 10 && (int64_t)number < 0;
    char buffer[64], *const end = buffer + sizeof buffer, *start = end;
    for (uint64_t rest = negative ? -number : number; rest || start == end; rest /= base)
        *--start = digits[rest % base];
    if (base == 16)
        *--start = 'x';
    if (base == 16 || (base == 8 && number))
        *--start = '0';
    if (negative)
        *--start = '-';
    return give_string(call, (struct string){start, (size_t)(end - start)});
}

static char character_at(struct string string, size_t index)
{
    return index < string.length ? string.text[index] : '\0';
}

/* MOST_BASE if it is no digit. */
static uint32_t digit_at(struct string string, size_t index)
{
    return (uint32_t)(strchrnul(digits, lower_case(character_at(string, index))) - digits);
}

static bool parse_number(struct dif_call *call, struct string string)
{
    uint32_t base;
    if (!base_of(call, &base))
        return false;
    size_t i = 0;
    while (character_at(string, i) == ' ' || character_at(string, i) == '\t')
        i++;
    const bool negative = character_at(string, i) == '-';
    i += negative || character_at(string, i) == '+';
    if (base == 16 && character_at(string, i) == '0' && lower_case(character_at(string, i + 1)) == 'x')
        i += 2;
    uint64_t number = 0;
    for (; digit_at(string, i) < base; i++)
        number = number * base + digit_at(string, i);
    call->result = negative ? -number : number;
    return true;
}

/* ---- Paths ---- */

/* Moves `end` back over slashes, or over all else. */
static size_t skip_back(const char *path, size_t end, bool slashes)
{
    while (end && (path[end - 1] == '/') == slashes)
        end--;
    return end;
}

static bool split_path(struct dif_call *call, struct string path)
{
    static const struct string root = {"/", 1}, here = {".", 1};
    const size_t name_end = skip_back(path.text, path.length, true);
    if (!name_end)
        return give_string(call, path.length ? root : here);
    const size_t name_start = skip_back(path.text, name_end, false);
    if (call->subroutine == DIF_SUBR_BASENAME)
        return give_string(call, slice(path, name_start, name_end));
    const size_t folder_end = skip_back(path.text, name_start, true);
    return give_string(call, folder_end ? slice(path, 0, folder_end) : name_start ? root : here);
}

/* Takes out "//", "/./" and "/name/../". As in DTrace, a last "/." stays, and so does the slash of a last "/..". */
static bool clean_path(struct dif_call *call, struct string string)
{
    char *path = give_copy(call, string);
    if (!path)
        return false;
    size_t length = 0;
    for (const char *next = path; *next;) {
        if (starts_with(next, "//")) {
            next += 1;
        } else if (starts_with(next, "/./")) {
            next += 2;
        } else if (starts_with(next, "/../") || streq(next, "/..")) {
            next += 3;
            length = skip_back(path, length, false);
            length -= length && *next;
            if (!length && !*next)
                path[length++] = '/';
        } else {
            path[length++] = *next++;
        }
    }
    path[length] = '\0';
    return true;
}

static bool select_json(struct dif_call *call, struct string document)
{
    struct string selector, found;
    return argument(call, 1, &selector) && (!dif_json_find(document, selector, &found) || give_string(call, found));
}

bool dif_call_string_subroutine(struct dif_call *call)
{
    if (call->subroutine == DIF_SUBR_LLTOSTR)
        return format_number(call);
    if (call->subroutine == DIF_SUBR_STRTOK)
        return next_token(call);
    struct string string;
    if (!argument(call, 0, &string))
        return false;
    switch (call->subroutine) {
    case DIF_SUBR_STRLEN: call->result = string.length; return true;
    case DIF_SUBR_STRJOIN: return join(call, string);
    case DIF_SUBR_SUBSTR: return substring(call, string);
    case DIF_SUBR_STRCHR:
    case DIF_SUBR_STRRCHR: return find_character(call, string);
    case DIF_SUBR_STRSTR:
    case DIF_SUBR_INDEX:
    case DIF_SUBR_RINDEX: return find_string(call, string);
    case DIF_SUBR_TOUPPER: return change_case(call, string, upper_case);
    case DIF_SUBR_TOLOWER: return change_case(call, string, lower_case);
    case DIF_SUBR_STRTOLL: return parse_number(call, string);
    case DIF_SUBR_BASENAME:
    case DIF_SUBR_DIRNAME: return split_path(call, string);
    case DIF_SUBR_CLEANPATH: return clean_path(call, string);
    case DIF_SUBR_JSON: return select_json(call, string);
    default: return dif_raise(call->runtime, DIF_FAULT_ILLOP, 0);
    }
}
