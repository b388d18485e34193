#include "symbols/elf/stapsdt.h"

#include <ctype.h>

#include "symbols/cursor.h"
#include "symbols/elf/symtab.h"

#define NT_STAPSDT 3
#define REGISTER_COUNT 16

bool stapsdt_next_probe(const struct elf_file *elf, struct span *notes, struct stapsdt_probe *probe)
{
    const size_t word = elf->is_64_bit ? 8 : 4;
    for (struct elf_note note; elf_next_note(notes, &note);) {
        struct cursor fields = {.rest = note.description};
        probe->address = cursor_unsigned(&fields, word);
        const uint64_t linked_base = cursor_unsigned(&fields, word);
        probe->semaphore = cursor_unsigned(&fields, word);
        probe->provider = cursor_string(&fields);
        probe->name = cursor_string(&fields);
        probe->arguments = cursor_string(&fields);
        if (note.type != NT_STAPSDT || !streq(note.owner, "stapsdt") || fields.failed)
            continue;

        /* Tools that move a linked file, such as prelink, leave the notes as they were. */
        const struct elf_section *base = elf_section_named(elf, ".stapsdt.base");
        const uint64_t shift = base && linked_base ? base->address - linked_base : 0;
        probe->address += shift;
        probe->semaphore += probe->semaphore ? shift : 0;
        return true;
    }
    return false;
}

/* ---- Arguments ---- */

static bool skip(const char **text, const char *prefix)
{
    const bool found = starts_with(*text, prefix);
    *text += found ? strlen(prefix) : 0;
    return found;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

/* register: '%' name */
static bool parse_register(const char **text, int8_t *number, bool *high_byte)
{
    static const char *const names[REGISTER_COUNT][5] = {
        {"rax", "eax", "ax", "al", "ah"}, {"rcx", "ecx", "cx", "cl", "ch"}, {"rdx", "edx", "dx", "dl", "dh"},
        {"rbx", "ebx", "bx", "bl", "bh"}, {"rsp", "esp", "sp", "spl"},      {"rbp", "ebp", "bp", "bpl"},
        {"rsi", "esi", "si", "sil"},      {"rdi", "edi", "di", "dil"},      {"r8", "r8d", "r8w", "r8b"},
        {"r9", "r9d", "r9w", "r9b"},      {"r10", "r10d", "r10w", "r10b"},  {"r11", "r11d", "r11w", "r11b"},
        {"r12", "r12d", "r12w", "r12b"},  {"r13", "r13d", "r13w", "r13b"},  {"r14", "r14d", "r14w", "r14b"},
        {"r15", "r15d", "r15w", "r15b"},
    };
    if (!skip(text, "%"))
        return false;
    const size_t length = word_length(*text);
    for (int8_t i = 0; i < REGISTER_COUNT; i++)
        for (size_t form = 0; form < ARRAY_LEN(names[i]) && names[i][form]; form++)
            if (strlen(names[i][form]) == length && skip(text, names[i][form])) {
                *number = i;
                *high_byte = form == ARRAY_LEN(names[i]) - 1;
                return true;
            }
    return false;
}

static uint64_t parse_number(const char **text)
{
    char *end;
    const uint64_t value = strtoull(*text, &end, 0);
    *text = end;
    return value;
}

/* displacement: { ['+' | '-'] (number | symbol) } */
static bool parse_displacement(const char **text, const struct symtab *symbols, struct stapsdt_argument *argument)
{
    for (;;) {
        const bool negative = !skip(text, "+") && skip(text, "-");
        const size_t length = word_length(*text);
        if (!length)
            return true;
        if (isdigit((unsigned char)**text)) {
            const uint64_t value = parse_number(text);
            argument->displacement += negative ? -value : value;
            continue;
        }
        AUTO_FREE char *name = must_strndup(*text, length);
        struct symbol symbol, twin;
        if (negative || !symbols || !symtab_find(symbols, name, &symbol))
            return false;
        twin = symbol;
        if (symtab_find_next(symbols, &twin))
            return false;
        argument->displacement += symbol.address;
        argument->relocated = true;
        *text += length;
    }
}

/* registers: '(' ('%rip' | [register] [',' register [',' scale]]) ')' */
static bool parse_registers(const char **text, struct stapsdt_argument *argument)
{
    bool high_byte;
    if (skip(text, "%rip)"))
        return argument->relocated;
    if (**text != ',' && !parse_register(text, &argument->base, &high_byte))
        return false;
    if (skip(text, ",") && !parse_register(text, &argument->index, &high_byte))
        return false;
    if (skip(text, ",") && isdigit((unsigned char)**text))
        argument->scale = parse_number(text);
    return skip(text, ")");
}

/* operand: register | '$' displacement | displacement [registers] */
static bool parse_operand(const char **text, const struct symtab *symbols, struct stapsdt_argument *argument)
{
    if (skip(text, "%xmm")) {
        const uint64_t number = parse_number(text);
        argument->in_vector = true;
        argument->base = (int8_t)(number % REGISTER_COUNT);
        return number < REGISTER_COUNT;
    }
    if (**text == '%')
        return parse_register(text, &argument->base, &argument->high_byte);
    argument->in_memory = !skip(text, "$");
    if (!parse_displacement(text, symbols, argument))
        return false;
    return !argument->in_memory || !skip(text, "(") || parse_registers(text, argument);
}

/* argument: [['-'] size ['f'] '@'] operand */
bool stapsdt_next_argument(const char **text, const struct symtab *symbols, struct stapsdt_argument *argument)
{
    const char *at = *text + strspn(*text, " ");
    if (!*at)
        return false;
    *text = at + strcspn(at, " ");
    *argument =
        (struct stapsdt_argument){.size = 8, .base = STAPSDT_NO_REGISTER, .index = STAPSDT_NO_REGISTER, .scale = 1};

    const char *sign = at + strspn(at, "-0123456789f");
    if (*sign == '@') {
        argument->is_signed = skip(&at, "-");
        const uint64_t size = parse_number(&at);
        if (size != 1 && size != 2 && size != 4 && size != 8)
            return true;
        argument->size = size;
        argument->is_float = *at == 'f' && size >= sizeof(float);
        at = sign + 1;
    }
    argument->readable = parse_operand(&at, symbols, argument) && at == *text;
    return true;
}
