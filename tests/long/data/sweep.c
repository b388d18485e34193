/*
 * sweep KERNEL: boots it, and writes what a second decoder needs to check ours on each function of the live text.
 *
 *   text.bin, text.s   the bytes, and an assembler's source that gives each function a label
 *   ours               the offset of each instruction in those, followed by "ret" where we would trap a return
 *
 * A function that we cannot decode to its end is named on stdout.
 */
#include <inttypes.h>
#include <stdio.h>

#include "consumer/api/handle.h"
#include "probes/code/function_code.h"

struct files {
    FILE *bytes, *source, *ours;
    uint64_t offset;
};

static bool returns_at(const struct function_code *code, uint64_t address)
{
    VEC_FOREACH (jump, &code->jumps)
        if (jump->address == address)
            return jump->flow == FLOW_RETURN;
    return false;
}

static void write_function(struct probes *probes, const struct symbol *symbol, struct files *files)
{
    struct function_code code;
    const uint64_t failure = code_decode_function(probes, symbol->address, &code);
    const uint64_t start = symbol->address, size = code.extent.parts[0].end - start;
    AUTO_FREE uint8_t *bytes = must_malloc(size);
    if (failure || code_read(probes, start, bytes, size) != size)
        printf("%s\n", symbol->name);

    uint64_t at = 0;
    for (struct instruction insn; decode_instruction((struct span){bytes + at, size - at}, start + at, &insn);
         at += insn.size)
        fprintf(files->ours, "%" PRIx64 "%s\n", files->offset + at, returns_at(&code, start + at) ? " ret" : "");
    fwrite(bytes, 1, at, files->bytes);
    if (at)
        fprintf(files->source, "\"%s.%" PRIu32 "\": .incbin \"text.bin\", %" PRIu64 ", %" PRIu64 "\n", symbol->name,
                symbol->index, files->offset, at);
    files->offset += at;
    VEC_FREE(&code.jumps);
}

static void write_text(struct probes *probes, struct files *files)
{
    const struct symtab *const symbols = probes->guest.symbols;
    const uint64_t start = symtab_address(symbols, "_stext"), end = symtab_address(symbols, "_etext");
    for (uint32_t i = 0; i < symtab_count(symbols); i++) {
        const struct symbol symbol = symtab_get(symbols, i);
        const bool is_alias = i > 0 && symtab_get(symbols, i - 1).address == symbol.address;
        if (symbol.address >= start && symbol.address < end && symbol.size && !is_alias)
            write_function(probes, &symbol, files);
    }
}

int main(int argc, char **argv)
{
    int error;
    dtrace_proginfo_t info;
    dtrace_hdl_t *const dtp = argc == 2 ? dtrace_open(DTRACE_VERSION, 0, &error) : NULL;
    if (!dtp)
        return 2;
    dtrace_setopt(dtp, "engine", "emu");
    dtrace_setopt(dtp, "kernel", argv[1]);
    dtrace_proc_create(dtp, "true", (char *const[]){"true", NULL});
    dtrace_prog_t *const program = dtrace_program_strcompile(dtp, "BEGIN {}", DTRACE_PROBESPEC_NAME, 0, 0, NULL);
    struct files files = {fopen("text.bin", "w"), fopen("text.s", "w"), .ours = fopen("ours", "w")};
    if (!files.bytes || !files.source || !files.ours || !program || dtrace_program_exec(dtp, program, &info) != 0 ||
        dtrace_go(dtp) != 0) {
        fprintf(stderr, "%s\n", dtrace_errmsg(dtp, dtrace_errno(dtp)));
        return 1;
    }
    {
        SESSION_HELD(&dtp->session);
        write_text(dtp->machine.probes, &files);
    }
    dtrace_close(dtp);
    return (fclose(files.bytes) | fclose(files.source) | fclose(files.ours)) != 0;
}
