/*
 * The bundled guest's first process. It mounts file systems, loads modules, starts the commands and relays their
 * streams, and traces nothing. Under any other pid it is the guest's modprobe. Its forks, the helper and the
 * attendants, are described in protocol.h.
 *
 * Once the commands run, each of its system calls may show in a trace, so it makes few and sleeps in between.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/util.h"
#include "vmm/channel/protocol.h"

struct share {
    const char *path;
    bool writable;
};

struct plan {
    struct channel_plan fixed;
    const char *working_dir;
    struct share *shares;
    char **commands[CHANNEL_MAX_COMMANDS];
    pid_t pids[CHANNEL_MAX_COMMANDS];
};

/* Which process this is. */
extern bool is_helper; /* or one of the helper's attendants */
extern uint32_t party; /* 0 unless it is an attendant */

/* plan.c. False if the machine has no plan for this process. It also takes the plan's environment. */
bool get_plan(struct plan *plan);
/* Reads the answer of JOB_COMMAND. */
char **take_command(void);
void enter_working_dir(const struct plan *plan);

/* host.c. After a host_call the message's data holds the answer. A request's data may be put there before the call. */
extern struct channel_message *message;

bool host_connect(void);
/* Gives up the channel's port. A child of init calls this, so that commands do not inherit the port. */
void host_disconnect(void);
int32_t host_call(enum channel_request request, uint32_t argument, const void *data, size_t size);
/* Ends the run, or an attendant and its party, with this message. */
__attribute__((noreturn)) PRINTF_LIKE(1) void fail(const char *format, ...);

/* system.c */
bool write_file(const char *path, const char *text);
/* Returns the text, cut to fit, or "" if it cannot be read. */
char *read_file(const char *path, char *buffer, size_t size);
void make_folders(const char *path);
void sleep_ns(uint64_t duration);
/* The folder of the devices, which in a system is the helper's own. */
extern int devices;
void mount_kernel_file_systems(void);
void furnish_root(void);
void apply_seed_and_date(const struct channel_plan *plan);

/* storage.c */
void load_share_drivers(uint32_t needs);
void load_disk_drivers(void);
void load_card_driver(void);
void mount_shares(const struct plan *plan);
/* Ends every other process, unless this is the helper, and writes out what they have written. */
void flush_storage(void);
/* Mounts what the kernel's command line names, and enters it. Returns the path of its init. */
const char *enter_root(void);

/* network.c: gives the card its address, unless it has one. */
void configure_card(void);

/* helper.c. Becomes the system's init. It returns only in the helper, once the system is up. */
void hand_over(uint32_t needs, char **argv);

/* attendant.c */
void start_attendant(uint32_t number);
void copy_pages(const struct channel_page *pages, size_t count);

/* modules.c. Loads a module after those that it depends on; false with errno set if it cannot. */
bool load_module(const char *name, const char *parameters);
void install_modprobe(void);
int modprobe_main(int argc, char **argv);

/* commands.c. `streams` are the stdin, stdout and stderr of what is started. */
void prepare_commands(void);
/* As fork, for a child that must have this pid. */
pid_t fork_with_pid(pid_t wanted);
/* Forks that command of the plan, and sets its pid. It waits for release_commands. */
void fork_command(struct plan *plan, uint32_t index, const int streams[3]);
void release_commands(void);
/* Ends the run if that command has exited because its execve failed. */
void check_exec(const struct plan *plan, uint32_t index);
pid_t start_script(const char *script, const int streams[3]);
pid_t start_shell(void);

/* input.c: the commands' stdin. */
struct input {
    int fd; /* the pipe's writing end; -1 once the host's input has ended */
    ino_t inode;
    bool seen_empty;
    uint64_t patience; /* nanoseconds until the next look for a reader */
};

/* Makes the pipe, and returns the end that the commands read. */
int input_open(struct input *input);
/* Refills the pipe if a command is waiting for input. `read_from` says whether a SIGIO has come since the last call. */
void input_serve(struct input *input, bool read_from);

/* relay.c */
void relay_open_doorbell(void);
__attribute__((noreturn)) void relay(struct plan *plan);
