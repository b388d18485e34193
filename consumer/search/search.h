/* What the rest of the API needs of a search. vdtrace.h has its own calls. */
#pragma once

#include "consumer/api/handle.h"

/* Before a single run: if the option chaos is set, surveys the guest and sets the option schedule. */
bool search_plan_one(dtrace_hdl_t *dtp, struct error *err);
int search_exit_status(const struct search *search);
void search_destroy(struct search *search);
