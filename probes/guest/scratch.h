/*
 * A private copy of the guest, made page by page as it is written. Code runs on it without the guest's knowledge, and
 * clauses read from it what that code left behind.
 */
#pragma once

#include "probes/guest/guest.h"
#include "vmm/emu/step.h"

#define SCRATCH_PAGES 12
/* The kernel never maps its last page, whose addresses stand for errors. So text for clauses can go there. */
#define SCRATCH_TEXT_ADDRESS (-VM_PAGE_SIZE)

struct scratch;

struct scratch *scratch_create(void);
void scratch_destroy(struct scratch *scratch);

/* Forgets all writes, and takes the view's memory and its vCPU's registers. */
void scratch_begin(struct scratch *scratch, struct guest_view *view);
/* The same on the kernel's image, with registers of zero and no stack. */
void scratch_begin_on_image(struct scratch *scratch, struct guest *guest);

size_t scratch_read(const struct scratch *scratch, uint64_t address, void *out, size_t size);
/* False if the guest has nothing there, or if too many pages have been written. */
bool scratch_write(struct scratch *scratch, uint64_t address, const void *data, size_t size);
/* Puts it at SCRATCH_TEXT_ADDRESS, cut to a page. */
void scratch_put_text(struct scratch *scratch, const char *text);

struct step_regs *scratch_regs(struct scratch *scratch);
bool scratch_push(struct scratch *scratch, uint64_t value);
/* The instruction at RIP. False if it cannot be run here. */
bool scratch_fetch(struct scratch *scratch, struct insn *insn);
bool scratch_execute(struct scratch *scratch, const struct insn *insn);
