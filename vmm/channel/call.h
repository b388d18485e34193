/* What channel.c, which serves init, shares with parties.c, which serves its attendants. */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "vmm/channel/input.h"
#include "vmm/party.h"

#define MAX_QUEUED_JOBS (16 * MIB)
#define REFUSED (-1)

/* One request. It and its answer are in the channel's message. */
struct channel_call {
    struct channel *channel;
    struct vm *vm;
    struct vcpu *cpu;
    uint32_t argument;
    char *data;
    size_t size, answer_size;
};

/* A zeroed one has none. */
struct parties {
    VEC(struct vm_party *) list;
    VEC(uint32_t) dismissed; /* the pids of attendants that have yet to hear that their party has left */
    uint32_t last_number;
};

/* ---- channel.c ---- */

struct parties *channel_parties(struct channel *channel);
void channel_ring(struct channel *channel);
/* Returns 0, or REFUSED if that is more than a message holds. */
int32_t channel_answer(struct channel_call *call, const void *data, size_t size);
/* Appends a list as protocol.h has it. `words` ends in NULL, or is NULL. */
void channel_put_list(struct text *strings, const char *const *words);
/* Appends a plan as far as its shares. */
void channel_put_plan(struct text *bytes, const struct channel_plan *plan, const struct vm_config *config);
bool channel_check_script(const char *script, size_t queued, struct error *err);
/* These two serve CHANNEL_OUTPUT and CHANNEL_FAIL. */
void channel_pass_output(const struct channel_call *call, const struct vm_hooks *hooks);
const char *channel_complaint(struct channel_call *call);

/* ---- parties.c ---- */

/* Serves an attendant's request. */
int32_t parties_serve(struct parties *parties, uint64_t number, enum channel_request request,
                      struct channel_call *call);
/* What init has to do for them. */
enum channel_job parties_job(struct parties *parties, struct channel_call *call);
void parties_note_reaped(struct parties *parties, uint32_t pid);
void parties_free(struct parties *parties);
