/*
 * Parties: sets of commands that come and go while a guest runs, each with its own streams. The machine must have been
 * configured with `has_parties`, and keeps no history. The guest does what is asked of it as it runs on.
 */
#pragma once

#include "vmm/vm.h"

enum vm_party_news {
    PARTY_FORKED, /* the command that was added last has its pid, and waits for vm_party_start */
    PARTY_COPIED, /* see vm_party_copy_pages */
    PARTY_EXEC,   /* the first command's next system call is its execve */
    PARTY_DONE,   /* every command has exited, and its output is delivered */
    PARTY_FAILED, /* it can do no more */
};

struct vm_party_hooks {
    struct vm_hooks streams; /* of which `output`, `input` and `command_exited` count. Input must not block. */
    /* While this holds, the party's output waits in the guest. */
    bool (*is_behind)(void *context);
    void (*news)(void *context, enum vm_party_news news, uint32_t pid, const char *message);
};

struct vm_page_of_process {
    uint64_t pid, address;
};

/* Of `config`, it copies `working_dir`, `environment`, `host_root` and `input`. */
struct vm_party *vm_party_join(struct vm *vm, const struct vm_config *config, const struct vm_party_hooks *hooks,
                               struct error *err);
/* Has the commands that still run killed. The hooks hear no more. */
void vm_party_leave(struct vm_party *party);

bool vm_party_add_command(struct vm_party *party, const char *const *argv, struct error *err);
void vm_party_start(struct vm_party *party);
/* As vm_init_system. */
bool vm_party_system(struct vm_party *party, const char *script, struct error *err);
/*
 * Has the byte at each address written back to its place, as a debugger would, so that the process gets a copy of its
 * own of that page. Returns how many it has taken, and PARTY_COPIED follows.
 */
size_t vm_party_copy_pages(struct vm_party *party, const struct vm_page_of_process *pages, size_t count);
