/* What is read from programs and libraries, against binutils and the compilers themselves. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "symbols/dwarf/debuginfo.h"
#include "symbols/dwarf/eh_frame.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/stapsdt.h"
#include "tests/unit/symbols/specimen.h"
#include "tests/unit/unit.h"

#define LIBC "/lib/x86_64-linux-gnu/libc.so.6"
#define FOREACH_LINE(line, text) for (char *rest_ = (text).data, *line; (line = strsep(&rest_, "\n")) && *line;)

static void open_elf(struct span bytes, struct elf_file *elf)
{
    struct error err;
    if (!elf_file_init(elf, bytes, &err))
        fail_msg("%s", err.message);
}

/* As sstrip leaves a file, or as it is in memory. */
static void drop_section_headers(struct text *file)
{
    memset(file->data + 0x28, 0, 8);
    memset(file->data + 0x3c, 0, 4);
}

static uint64_t next_number(char **fields, int base)
{
    return strtoull(strsep(fields, " "), NULL, base);
}

static void assert_symbols_equal_nms(struct span bytes)
{
    struct elf_file elf;
    open_elf(bytes, &elf);
    struct symtab *symbols = elf_read_symbols(&elf);
    AUTO_TEXT struct text listed = output_of("nm -DS --without-symbol-versions " LIBC " | grep ' [TWi] '");
    size_t count = 0;
    FOREACH_LINE (line, listed) {
        const uint64_t address = next_number(&line, 16), size = next_number(&line, 16);
        const char kind = *strsep(&line, " ");
        struct symbol symbol;
        assert_true(symtab_find(symbols, line, &symbol));
        while (symbol.address != address)
            assert_true(symtab_find_next(symbols, &symbol));
        assert_int_equal(symbol.size, size);
        assert_int_equal(symbol.kind == 'i', kind == 'i');
        assert_true(symtab_at(symbols, address + size - 1, &symbol));
        count++;
    }
    assert_true(count > 1000);
    symtab_free(symbols);
    elf_file_free(&elf);
}

UNIT_TEST(symbols_are_those_that_nm_lists)
{
    AUTO_TEXT struct text libc = output_of("cat " LIBC);
    assert_symbols_equal_nms(span_of(&libc));
    drop_section_headers(&libc);
    assert_symbols_equal_nms(span_of(&libc));
}

static void assert_rows_equal_readelfs(struct span bytes)
{
    struct elf_file elf;
    open_elf(bytes, &elf);
    struct eh_frame *frames = eh_frame_read(&elf);
    /* Each row but an empty one at the very end of a function: its address, frame and return address. */
    AUTO_TEXT struct text listed =
        output_of("readelf -wFN " LIBC " | awk '$4 == \"CIE\" { end = \"\" } $4 == \"FDE\" { end = substr($6, 22) }"
                  " $2 ~ /^r[sb]p\\+/ && $NF ~ /^c/ && ($1 \"\") < end { print $1, $2, $NF }'");
    size_t count = 0;
    FOREACH_LINE (line, listed) {
        struct cfi_row row;
        assert_true(eh_frame_row(frames, next_number(&line, 16), &row));
        AUTO_FREE char *ours = must_asprintf("%s%+" PRId64 " c%+" PRId64, row.frame.base == CFI_RSP ? "rsp" : "rbp",
                                             (int64_t)row.frame.offset, (int64_t)row.registers[CFI_RIP].offset);
        assert_string_equal(ours, line);
        count++;
    }
    assert_true(count > 10000);
    eh_frame_free(frames);
    elf_file_free(&elf);
}

UNIT_TEST(call_frames_are_those_that_readelf_shows)
{
    AUTO_TEXT struct text libc = output_of("cat " LIBC);
    assert_rows_equal_readelfs(span_of(&libc));
    drop_section_headers(&libc);
    assert_rows_equal_readelfs(span_of(&libc));
}

static void assert_layouts(const struct types *types, struct span program)
{
    const struct memory_path file = memory_path_of(program);
    AUTO_TEXT struct text listed = output_of("/lib64/ld-linux-x86-64.so.2 %s", file.path);
    close(file.fd);
    assert_true(listed.length > 0);
    FOREACH_LINE (line, listed) {
        const char *type = strsep(&line, " "), *path = strsep(&line, " ");
        struct type_member member;
        assert_true(types_struct_member(types, type, path, &member));
        assert_int_equal(8 * member.offset + member.bit_offset, next_number(&line, 10));
        assert_int_equal(member.bit_size ?: 8 * member.size, next_number(&line, 10));
    }
}

static void assert_member_is(const struct types *types, const char *path, const char *spelling)
{
    struct type_member member;
    assert_true(types_struct_member(types, "node", path, &member));
    AUTO_FREE char *spelled = types_spell(types, member.type);
    assert_string_equal(spelled, spelling);
}

static void assert_enumerator(const struct types *types, const char *name, int64_t expected)
{
    int64_t value;
    assert_int_not_equal(types_find_enumerator(types, name, &value), 0);
    assert_int_equal(value, expected);
}

static void assert_two_inlined_copies(struct debug_source source, struct span program)
{
    struct elf_file elf;
    open_elf(program, &elf);
    struct symtab *copies = debuginfo_inlined_copies(source), *symbols = elf_read_symbols(&elf);
    assert_int_equal(symtab_count(copies), 2);
    for (uint32_t i = 0; i < symtab_count(copies); i++) {
        struct symbol caller;
        assert_non_null(strstr(symtab_get(copies, i).name, "folded"));
        assert_true(symtab_at(symbols, symtab_get(copies, i).address, &caller));
        assert_string_equal(caller.name, "main");
    }
    symtab_free(copies);
    symtab_free(symbols);
    elf_file_free(&elf);
}

UNIT_TEST(dwarf_gives_the_compilers_own_layout)
{
    static const char *const compilers[] = {
        "gcc -xc -gdwarf-2", "gcc -xc -gdwarf-4", "gcc -xc -gdwarf-5 -gz", "g++ -g",
        "clang -xc -g",      "clang++ -gdwarf-4",
    };
    for (size_t i = 0; i < ARRAY_LEN(compilers); i++) {
        AUTO_TEXT struct text program = compiled(compilers[i], "layouts.cc");
        const struct debug_source source = {.bytes = span_of(&program)};
        struct error err;
        struct types *types = debuginfo_types(source, &err);
        if (!types)
            fail_msg("%s: %s", compilers[i], err.message);
        assert_layouts(types, span_of(&program));
        assert_member_is(types, "matrix", "int [2][3]");
        assert_member_is(types, "visit", "int (*)(const struct node *, ...)");
        assert_enumerator(types, "RED", -2);
        assert_enumerator(types, "HUGE_BIT", INT64_C(1) << 40);
        assert_int_not_equal(types_find(types, "main", BTF_KIND_FUNC), 0);
        assert_int_not_equal(types_find(types, "colour", BTF_KIND_VAR), 0);
        types_free(types);
        assert_two_inlined_copies(source, span_of(&program));
    }
}

static struct stapsdt_argument next_argument(const char **text, const struct symtab *symbols)
{
    struct stapsdt_argument argument;
    assert_true(stapsdt_next_argument(text, symbols, &argument));
    return argument;
}

UNIT_TEST(a_note_gives_its_probe_and_arguments)
{
    AUTO_TEXT struct text library = compiled("gcc -shared -nostdlib", "library.s");
    struct elf_file elf;
    open_elf(span_of(&library), &elf);
    struct symtab *symbols = elf_read_symbols(&elf);
    struct span notes = elf_section_contents(&elf, ".note.stapsdt");
    struct stapsdt_probe probe;
    assert_true(stapsdt_next_probe(&elf, &notes, &probe));
    assert_string_equal(probe.name, "reply__sent");
    assert_int_equal(probe.address, symtab_address(symbols, "site"));
    assert_int_equal(probe.semaphore, symtab_address(symbols, "semaphore"));

    struct stapsdt_argument a = next_argument(&probe.arguments, symbols);
    assert_true(a.readable && a.size == 4 && a.is_signed && !a.in_memory && a.base == 7);
    a = next_argument(&probe.arguments, symbols);
    assert_true(a.readable && a.in_memory && a.relocated && a.displacement == symtab_address(symbols, "counter") + 8);
    a = next_argument(&probe.arguments, symbols);
    assert_true(a.readable && a.in_memory && a.base == 5 && a.index == 0 && a.scale == 4 && a.displacement == -16UL);
    a = next_argument(&probe.arguments, symbols);
    assert_true(a.readable && !a.in_memory && a.displacement == 7);
    assert_false(stapsdt_next_argument(&probe.arguments, symbols, &a));
    assert_false(stapsdt_next_probe(&elf, &notes, &probe));

    a = next_argument(&(const char *){"8f@%xmm9"}, symbols);
    assert_true(a.readable && a.is_float && a.in_vector && a.base == 9);
    for (const char *text = "8f@%xmm16 4@%fs:counter@tpoff 8@missing(%rip) 3@%rax 8@(%rax"; *text;)
        assert_false(next_argument(&text, symbols).readable);
    symtab_free(symbols);
    elf_file_free(&elf);
}

UNIT_TEST(names_are_demangled_within_a_bound)
{
    AUTO_FREE char *full = demangle_name("_ZN6Server5replyEi", true),
                   *plain = demangle_name("_ZN6Server5replyEi", false);
    assert_string_equal(full, "Server::reply(int)");
    assert_string_equal(plain, "Server::reply");
    assert_null(demangle_name("reply", true));

    /* Each parameter is a template of the one before, twice. */
    AUTO_TEXT struct text doubling = {0};
    text_puts(&doubling, "_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        text_printf(&doubling, "S_IS%c_S%c_E", *digit, *digit);
    assert_null(demangle_name(doubling.data, true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_are_those_that_nm_lists),
        cmocka_unit_test(call_frames_are_those_that_readelf_shows),
        cmocka_unit_test(dwarf_gives_the_compilers_own_layout),
        cmocka_unit_test(a_note_gives_its_probe_and_arguments),
        cmocka_unit_test(names_are_demangled_within_a_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
