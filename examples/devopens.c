/*
 * Counts the opens and closes of each device while a command runs, and prints them for a shell to read.
 * Each command gets a guest of its own, and they run at the same time.
 *
 *     cc devopens.c $(pkg-config --cflags --libs vdtrace) -o devopens
 *     ./devopens 'head -c 9 /dev/zero >/dev/null' | while read command type major minor opens closes; do ...
 */
#include <dtrace.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* The kernel keeps the minor number in the low 20 bits. An open that failed has no close. */
static const char program[] = "fbt::vfs_open:entry { self->file = args[1]; }\n"
                              "fbt::vfs_open:return /self->file/ {\n"
                              "    this->inode = arg1 == 0 ? self->file->f_inode : NULL;\n"
                              "    this->type = this->inode ? this->inode->i_mode & 0170000 : 0;\n"
                              "    self->file = 0;\n"
                              "    if (this->type == 0020000 || this->type == 0060000) {\n"
                              "        open[this->inode] = 1;\n"
                              "        @opens[this->type, this->inode->i_rdev] = count();\n"
                              "    }\n"
                              "}\n"
                              "fbt::__fput:entry /open[args[0]->f_inode]/ {\n"
                              "    @closes[args[0]->f_inode->i_mode & 0170000, args[0]->f_inode->i_rdev] = count();\n"
                              "}\n";

enum {
    MINOR_BITS = 20,
    BLOCK_DEVICE = 0060000,
    MAX_DEVICES = 1024,
};

struct device {
    uint64_t type, number, opens, closes;
};

struct guest {
    dtrace_hdl_t *dtp;
    bool done;
    struct device devices[MAX_DEVICES];
    size_t device_count;
};

static void die(dtrace_hdl_t *dtp, const char *what)
{
    fprintf(stderr, "devopens: %s: %s\n", what, dtrace_errmsg(dtp, dtrace_errno(dtp)));
    exit(EXIT_FAILURE);
}

static dtrace_hdl_t *start(char *command)
{
    int error;
    dtrace_hdl_t *const dtp = dtrace_open(DTRACE_VERSION, 0, &error);
    if (!dtp) {
        fprintf(stderr, "devopens: %s\n", dtrace_errmsg(NULL, error));
        exit(EXIT_FAILURE);
    }
    char *const argv[] = {"sh", "-c", command, NULL};
    struct ps_prochandle *const process = dtrace_proc_create(dtp, argv[0], argv);
    if (!process)
        die(dtp, "cannot create the process");
    dtrace_prog_t *const compiled = dtrace_program_strcompile(dtp, program, DTRACE_PROBESPEC_NAME, 0, 0, NULL);
    if (!compiled || dtrace_program_exec(dtp, compiled, NULL) != 0)
        die(dtp, "cannot enable the probes");
    if (dtrace_go(dtp) != 0)
        die(dtp, "cannot start the guest");
    dtrace_proc_continue(dtp, process);
    return dtp;
}

/* Record 0 is the aggregation's id; the keys and then the value follow. */
static uint64_t field(const dtrace_aggdata_t *entry, int index)
{
    const dtrace_recdesc_t *const record = &entry->dtada_desc->dtagd_rec[index];
    uint64_t value = 0;
    memcpy(&value, entry->dtada_data + record->dtrd_offset, record->dtrd_size);
    return value;
}

static int collect(const dtrace_aggdata_t *entry, void *arg)
{
    struct guest *const guest = arg;
    const uint64_t type = field(entry, 1), number = field(entry, 2);
    size_t i = 0;
    while (i < guest->device_count && (guest->devices[i].type != type || guest->devices[i].number != number))
        i++;
    if (i == MAX_DEVICES)
        return DTRACE_AGGWALK_ABORT;
    if (i == guest->device_count)
        guest->devices[guest->device_count++] = (struct device){.type = type, .number = number};
    if (strcmp(entry->dtada_desc->dtagd_name, "opens") == 0)
        guest->devices[i].opens = field(entry, 3);
    else
        guest->devices[i].closes = field(entry, 3);
    return DTRACE_AGGWALK_NEXT;
}

static void report(struct guest *guest, int command)
{
    if (dtrace_aggregate_snap(guest->dtp) != 0 || dtrace_aggregate_walk_keysorted(guest->dtp, collect, guest) != 0)
        die(guest->dtp, "cannot read the counts");
    for (size_t i = 0; i < guest->device_count; i++) {
        const struct device *const device = &guest->devices[i];
        printf("%d %s %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", command,
               device->type == BLOCK_DEVICE ? "block" : "char", device->number >> MINOR_BITS,
               device->number & ((1U << MINOR_BITS) - 1), device->opens, device->closes);
    }
}

static bool work(struct guest *guest)
{
    dtrace_sleep(guest->dtp);
    const dtrace_workstatus_t status = dtrace_work(guest->dtp, stdout, NULL, NULL, NULL);
    if (status == DTRACE_WORKSTATUS_ERROR)
        die(guest->dtp, "tracing failed");
    return status == DTRACE_WORKSTATUS_DONE;
}

int main(int argc, char **argv)
{
    const int count = argc - 1;
    struct guest *const guests = count > 0 ? calloc(count, sizeof *guests) : NULL;
    if (!guests) {
        fputs("usage: devopens COMMAND...\n", stderr);
        return 2;
    }
    for (int i = 0; i < count; i++)
        guests[i].dtp = start(argv[i + 1]);
    for (int running = count; running > 0;)
        for (int i = 0; i < count; i++)
            if (!guests[i].done && (guests[i].done = work(&guests[i])))
                running--;
    for (int i = 0; i < count; i++) {
        report(&guests[i], i + 1);
        dtrace_close(guests[i].dtp);
    }
    free(guests);
    return EXIT_SUCCESS;
}
