/* Where a thread stood when it went wrong, and which function is to blame. */
#pragma once

#include "os/linux/linux.h"
#include "probes/crash.h"

/* Each of these replaces what `site` holds. */

/* At the entry of a function that a report calls: the code that the reporting functions were called from. */
void culprit_of_call(struct guest_view *view, struct crash_site *site);
/* The same, but the code that the nearest exception or interrupt has stopped, if the report is made for one. */
void culprit_of_fault(struct guest_view *view, struct crash_site *site);
/* From the registers that an exception has saved at that address. False if they are not the kernel's. */
bool culprit_of_saved_regs(struct guest_view *view, uint64_t address, struct crash_site *site);
/* For a task that is on no CPU. */
bool culprit_of_blocked(struct guest_view *view, uint64_t task, struct crash_site *site);

/* Appends " in FUNCTION", passing over such functions as memcpy. `named` is the address that the kernel blames, or 0.
 */
void culprit_name(struct probes *probes, const struct crash_site *site, uint64_t named, struct text *title);
