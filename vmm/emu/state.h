/* The emulator's state, for the boot cache, the digest and checkpoints. These are its engine's ops. */
#pragma once

#include "vmm/emu/emu.h"

void emu_transfer(struct engine *engine, struct snapshot *snapshot);
void emu_transfer_observations(struct engine *engine, struct snapshot *snapshot);
uint64_t emu_digest_pages(struct engine *engine, uint64_t digest);
void emu_forget_translations(struct engine *engine);

/* Has checkpoints cover RAM, and who has which page of it. */
void emu_add_versions(struct emu *emu, bool with_sharing);
