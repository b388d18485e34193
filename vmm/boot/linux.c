/* Linux's 64-bit boot protocol (Documentation/x86/boot.rst), entered past the decompressor. */
#include <asm/bootparam.h>

#include "base/random.h"
#include "vmm/boot/loader.h"

#define BOOT_FLAG 0xaa55
#define HEADER_MAGIC 0x53726448 /* "HdrS" */
#define PROTOCOL_VERSION 0x20f
#define LOADER_UNKNOWN 0xff
#define SETUP_DATA_RNG_SEED 9
#define RNG_SEED_WORDS 4

static void fill_setup_header(struct setup_header *header, struct span image)
{
    const size_t start = offsetof(struct boot_params, hdr), jump_end = start + offsetof(struct setup_header, header);
    *header = (struct setup_header){.boot_flag = BOOT_FLAG, .header = HEADER_MAGIC, .version = PROTOCOL_VERSION};
    if (image.size < jump_end)
        return;
    /* The header starts with a short jump over itself. */
    const size_t end = MIN(jump_end + image.data[jump_end - 1], image.size);
    memcpy(header, image.data + start, MIN(end - start, sizeof *header));
}

/* The emulator's clock has no jitter to gather. A boot that may be cached gets the run's seed later, from init. */
static void write_rng_seed(const struct loader *loader, uint64_t address)
{
    const struct vm_config *const config = loader->config;
    const struct setup_data header = {.type = SETUP_DATA_RNG_SEED, .len = RNG_SEED_WORDS * sizeof(uint64_t)};
    uint64_t words[RNG_SEED_WORDS];
    uint64_t random = random_start(vm_runs_commands(config) ? 0 : config->seed, RANDOM_GUEST_ENTROPY);
    for (size_t i = 0; i < RNG_SEED_WORDS; i++)
        words[i] = random_next(&random);
    memcpy(loader->ram->base + address, &header, sizeof header);
    memcpy(loader->ram->base + address + sizeof header, words, sizeof words);
}

bool linux_boot_prepare(const struct loader *loader, struct error *err)
{
    const struct vm_config *const config = loader->config;
    if (config->kernel_slide && !kaslr_relocate(loader, err))
        return false;

    struct boot_params params = {.acpi_rsdp_addr = ACPI_ADDRESS, .e820_entries = loader->map_count};
    fill_setup_header(&params.hdr, config->kernel.setup_header);
    params.hdr.type_of_loader = LOADER_UNKNOWN;
    params.hdr.loadflags = LOADED_HIGH | (config->kernel_slide ? KASLR_FLAG : 0);
    params.hdr.cmd_line_ptr = COMMAND_LINE_ADDRESS;
    params.hdr.ramdisk_image = loader->initrd_start;
    params.hdr.ramdisk_size = loader->initrd_size;
    if (config->engine == VM_ENGINE_EMU) {
        params.hdr.setup_data = BOOT_EXTRA_ADDRESS;
        write_rng_seed(loader, BOOT_EXTRA_ADDRESS);
    }
    for (uint32_t i = 0; i < loader->map_count; i++)
        params.e820_table[i] = (struct boot_e820_entry){loader->map[i].start, loader->map[i].size, loader->map[i].type};
    memcpy(loader->ram->base + BOOT_INFO_ADDRESS, &params, sizeof params);

    entry_in_long_mode(loader, loader->entry);
    loader->state->gpr[VM_RSI] = BOOT_INFO_ADDRESS;
    return true;
}
