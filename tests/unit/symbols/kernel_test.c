#include "symbols/kernel/kernel.h"

#include <elf.h>
#include <glob.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "symbols/kernel/module_set.h"
#include "tests/unit/symbols/specimen.h"
#include "tests/unit/unit.h"

static struct kernel_image *open_bytes(struct span bytes, struct error *err)
{
    const struct memory_path file = memory_path_of(bytes);
    struct kernel_image *kernel = kernel_open(file.path, NULL, err);
    close(file.fd);
    return kernel;
}

static void assert_is_specimen(struct span bytes)
{
    struct error err;
    struct kernel_image *kernel = open_bytes(bytes, &err);
    assert_non_null(kernel);
    assert_string_equal(kernel_info(kernel)->release, SPECIMEN_RELEASE);
    const struct symtab *symbols = kernel_symbols(kernel, &err);
    assert_non_null(symbols);
    assert_int_equal(symtab_count(symbols), SPECIMEN_SYMBOL_COUNT);

    kernel_set_slide(kernel, 2 * MIB);
    for (uint32_t i = 0; i < SPECIMEN_SYMBOL_COUNT; i++) {
        AUTO_FREE char *name = must_asprintf("function_%u", i);
        assert_int_equal(symtab_address(symbols, name), SPECIMEN_TEXT + 2 * MIB + i * SPECIMEN_SYMBOL_SIZE);
    }
    struct type_member next;
    assert_true(types_struct_member(kernel_types(kernel, &err), "task_struct", "next", &next));
    assert_int_equal(next.offset, 8);
    kernel_close(kernel);
}

static void assert_refused(struct span bytes, const char *cause)
{
    struct error err;
    assert_null(open_bytes(bytes, &err));
    if (!strstr(err.message, cause))
        fail_msg("wanted \"%s\" in: %s", cause, err.message);
}

UNIT_TEST(every_layout_of_kallsyms_is_found)
{
    for (enum kallsyms_layout layout = 0; layout < KALLSYMS_LAYOUT_COUNT; layout++) {
        AUTO_TEXT struct text kernel = specimen_kernel(layout);
        assert_is_specimen(span_of(&kernel));
    }
}

UNIT_TEST(every_compression_unpacks_and_its_damage_is_named)
{
    static const char *const compressors[] = {"gzip", "xz --check=crc32 --x86 --lzma2", "xz --format=lzma", "zstd -q",
                                              "lz4 -lq"};
    AUTO_TEXT struct text kernel = specimen_kernel(KALLSYMS_REORDERED);
    for (size_t i = 0; i < ARRAY_LEN(compressors); i++) {
        AUTO_TEXT struct text image = specimen_bzimage(&kernel, compressors[i]);
        assert_is_specimen(span_of(&image));
        assert_refused((struct span){span_of(&image).data, image.length - 1}, "truncated bzImage");
        memset(image.data + image.length - 200, 0xff, 100);
        assert_refused(span_of(&image), "damaged");
        memset(image.data + image.length - 4, 0xff, 4);
        assert_refused(span_of(&image), "limit of 2 GiB");
    }
}

UNIT_TEST(foreign_files_are_named)
{
    AUTO_TEXT struct text kernel = specimen_kernel(KALLSYMS_REORDERED);
    for (size_t size = SELFMAG; size < kernel.length; size += 97)
        assert_refused((struct span){span_of(&kernel).data, size}, "truncated");
    kernel.data[offsetof(Elf64_Ehdr, e_machine)] = (char)EM_AARCH64;
    assert_refused(span_of(&kernel), "not for x86-64");

    AUTO_TEXT struct text program = output_of("cat /bin/sh"), packed = output_of("gzip </bin/sh");
    assert_refused(span_of(&program), "an ELF program");
    assert_refused(span_of(&packed), "an ELF program");
    assert_refused((struct span){0}, "empty");
}

/* ---- Debian's kernels, whose tables come from different tools and must agree ---- */

static void assert_symbols_match_system_calls(struct kernel_image *kernel, const struct symtab *symbols)
{
    const struct span table = elf_bytes_at(kernel_elf(kernel), symtab_address(symbols, "sys_call_table"));
    assert_true(table.size > sizeof(uint64_t) * SYS_openat);
    assert_int_equal(load_u64(table.data + sizeof(uint64_t) * SYS_write), symtab_address(symbols, "__x64_sys_write"));
    assert_int_equal(load_u64(table.data + sizeof(uint64_t) * SYS_openat), symtab_address(symbols, "__x64_sys_openat"));
}

static void assert_types_match_init_task(struct kernel_image *kernel, const struct symtab *symbols,
                                         const struct types *types)
{
    struct type_member name;
    assert_true(types_struct_member(types, "task_struct", "comm", &name));
    assert_string_equal(elf_bytes_at(kernel_elf(kernel), symtab_address(symbols, "init_task") + name.offset).data,
                        "swapper");

    AUTO_FREE char *prototype =
        types_spell(types, btf__type_by_id(types_btf(types), types_find(types, "vfs_read", BTF_KIND_FUNC))->type);
    assert_string_equal(prototype, "ssize_t (struct file *, char *, size_t, loff_t *)");
}

static void assert_entries_have_no_frame(struct kernel_image *kernel, const struct symtab *symbols)
{
    uint32_t checked = 0;
    for (uint32_t i = 0; i < symtab_count(symbols); i++) {
        const struct symbol symbol = symtab_get(symbols, i);
        struct orc_rule rule;
        if (!starts_with(symbol.name, "__x64_sys_") || strchr(symbol.name, '.'))
            continue;
        assert_true(orc_find(kernel_orc(kernel), symbol.address + 4, &rule));
        assert_true(rule.frame == ORC_FRAME_CALL && rule.sp_base == ORC_BASE_SP && rule.sp_offset == 8);
        checked++;
    }
    assert_true(checked > 300);
}

/* Older kernels sort their table only as they boot. Here its last two thirds are rotated. */
static void assert_unsorted_orc_reads_alike(const struct orc_table *sorted, const struct symtab *symbols)
{
    const size_t count = sorted->ips.size / sizeof(uint32_t), shift = count / 3;
    AUTO_FREE uint32_t *ips = must_calloc(count, sizeof *ips);
    AUTO_FREE uint8_t *entries = must_calloc(count, ORC_ENTRY_SIZE);
    for (size_t to = 0; to < count; to++) {
        const size_t from = to < shift ? to : shift + to % (count - shift);
        ips[to] = load_u32(sorted->ips.data + from * sizeof *ips) + (uint32_t)((from - to) * sizeof *ips);
        memcpy(entries + to * ORC_ENTRY_SIZE, sorted->entries.data + from * ORC_ENTRY_SIZE, ORC_ENTRY_SIZE);
    }
    struct orc_table table = {{(const uint8_t *)ips, sorted->ips.size},
                              sorted->ips_address,
                              {entries, count * ORC_ENTRY_SIZE},
                              sorted->format};
    AUTO_FREE void *storage = orc_sort(&table);
    assert_non_null(storage);
    for (uint64_t at = symtab_address(symbols, "_stext"), end = symtab_address(symbols, "_etext"); at < end;
         at += 1009) {
        struct orc_rule wanted = {0}, got = {0};
        assert_int_equal(orc_find(&table, at, &got), orc_find(sorted, at, &wanted));
        assert_int_equal(got.sp_offset, wanted.sp_offset);
    }
}

static void assert_module_is_typed(struct kernel_image *kernel, struct types *kernel_types)
{
    struct error err;
    struct module_set set = {0};
    assert_true(module_set_add(&set, kernel_default_modules(kernel), &err));
    struct module_file *module = module_file_open(module_set_find(&set, "virtio-blk"), &err);
    assert_non_null(module);
    assert_string_equal(module_file_info(module, "name"), "virtio_blk");
    assert_int_not_equal(symtab_address(module_file_symbols(module), "virtblk_probe"), 0);

    struct type_member disk;
    const struct types *types = module_file_types(module, kernel_types, &err);
    /* Modules have BTF only where the kernel has a place for it. */
    if (types_struct_member(kernel_types, "module", "btf_data", &disk)) {
        assert_true(types_struct_member(types, "virtio_blk", "disk", &disk));
        AUTO_FREE char *spelled = types_spell(types, disk.type);
        assert_string_equal(spelled, "struct gendisk *");
    }
    module_file_close(module);
    module_set_free(&set);
}

UNIT_TEST(debians_kernels_are_consistent)
{
    AUTO_FREE char *pattern =
        must_asprintf("%s/{share/vdtrace/guest,kernels/*}/boot/vmlinuz", getenv("BUILD") ?: "build");
    glob_t found;
    assert_int_equal(glob(pattern, GLOB_BRACE, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct error err;
        struct kernel_image *kernel = kernel_open(found.gl_pathv[i], NULL, &err);
        assert_non_null(kernel);
        const struct symtab *symbols = kernel_symbols(kernel, &err);
        struct types *types = kernel_types(kernel, &err);
        assert_true(symbols && types);
        assert_symbols_match_system_calls(kernel, symbols);
        assert_types_match_init_task(kernel, symbols, types);
        assert_entries_have_no_frame(kernel, symbols);
        assert_unsorted_orc_reads_alike(kernel_orc(kernel), symbols);
        if (kernel_default_modules(kernel))
            assert_module_is_typed(kernel, types);
        kernel_close(kernel);
    }
    globfree(&found);
}

int main(void)
{
    setenv("XDG_CACHE_HOME", "/dev/null", true);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_of_kallsyms_is_found),
        cmocka_unit_test(every_compression_unpacks_and_its_damage_is_named),
        cmocka_unit_test(foreign_files_are_named),
        cmocka_unit_test(debians_kernels_are_consistent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
