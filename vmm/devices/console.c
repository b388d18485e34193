#include "vmm/devices/console.h"

#include "vmm/channel/protocol.h"
#include "vmm/devices/uart.h"
#include "vmm/history/internal.h"

#define LINE_SIZE 512
#define MAX_BOOT_LOG MIB
#define INPUT_PERIOD (5 * NS_PER_MS)
#define CTRL_D 4

struct serial_console {
    struct device device;
    struct vm *vm;
    struct uart *uart;
    struct device_event *input_event;

    char line[LINE_SIZE + 1];
    size_t length, delivered;

    bool booting;
    struct text boot_log;
};

/* What a kernel prints when it cannot reach the bundled init, most telling first. */
static const struct {
    const char *symptom, *advice;
} boot_failures[] = {
    {"Failed to execute /init (error -8)", "the kernel needs CONFIG_BINFMT_ELF"},
    {"Initramfs unpacking failed", "the guest may need more --memory"},
    {"deadlocked on memory", "the guest needs more --memory"},
    {"Out of memory", "the guest needs more --memory"},
    {"Failed to allocate", "the guest needs more --memory"},
    {"Unable to mount root fs", "the kernel needs CONFIG_BLK_DEV_INITRD"},
    {"No working init found", "the kernel needs CONFIG_BLK_DEV_INITRD and CONFIG_BINFMT_ELF"},
};

static void deliver(const struct serial_console *console, const char *data, size_t size)
{
    const struct vm_hooks *const hooks = &console->vm->hooks;
    if (size && hooks->output && !vm_in_past(console->vm))
        hooks->output(hooks->context, VM_STREAM_CONSOLE, data, size);
}

void console_flush(struct serial_console *console)
{
    deliver(console, console->line + console->delivered, console->length - console->delivered);
    console->delivered = console->length;
}

static const char *advice_for(const char *log)
{
    for (size_t i = 0; i < ARRAY_LEN(boot_failures); i++)
        if (strstr(log, boot_failures[i].symptom))
            return boot_failures[i].advice;
    return NULL;
}

/* Any other panic is a crash, which those who watch the kernel report better. */
static void check_boot_line(struct serial_console *console, char *line)
{
    line[printable_length(line)] = '\0';
    const char *const complaint = strstr(line, INIT_CONSOLE_PREFIX);
    const char *const panic = strstr(line, "Kernel panic - not syncing");
    const char *const advice = panic ? advice_for(text_string(&console->boot_log)) : NULL;
    if (complaint)
        vmm_fail(console->vm, "%s", complaint + strlen(INIT_CONSOLE_PREFIX));
    else if (advice)
        vmm_fail(console->vm, "the guest cannot boot: %s (%s)", advice, panic);
}

static void transmit(void *context, uint8_t byte)
{
    struct serial_console *const console = context;
    console->line[console->length++] = (char)byte;
    if (console->booting && console->boot_log.length < MAX_BOOT_LOG)
        text_putc(&console->boot_log, (char)byte);
    else
        console->vm->cacheable = false;
    if (byte != '\n' && console->length < LINE_SIZE)
        return;

    console_flush(console);
    console->line[console->length] = '\0';
    console->length = console->delivered = 0;
    if (console->booting)
        check_boot_line(console, console->line);
}

static void poll_input(void *context)
{
    struct serial_console *const console = context;
    struct vm *const vm = console->vm;
    console_flush(console);

    uint8_t data[UINT8_MAX];
    const size_t room = MIN(uart_room(console->uart), sizeof data);
    const ptrdiff_t size = room ? vmm_read_input(vm, data, room) : -1;
    if (size > 0) {
        vmm_note_input(vm, INPUT_STDIN, data, size);
        uart_receive(console->uart, data, size);
    }
    if (size != 0)
        vmm_schedule(vm, console->input_event, vm_time(vm) + INPUT_PERIOD);
    else
        uart_receive(console->uart, (const uint8_t[]){CTRL_D}, 1);
}

static void send_sysrq(struct vm *vm, struct span key)
{
    uart_break(vm->console->uart);
    uart_receive(vm->console->uart, key.data, key.size);
}

void vm_send_sysrq(struct vm *vm, char key)
{
    struct error err;
    if (!history_intervene(vm, INTERVENTION_AS_REQUEST, send_sysrq, (struct span){&(uint8_t){key}, 1}, &err))
        vmm_fail(vm, "%s", err.message);
}

void console_replay(struct serial_console *console)
{
    deliver(console, console->boot_log.data, console->boot_log.length);
}

static void start_input(struct serial_console *console, uint64_t when)
{
    if (console->vm->config.console_shell && console->vm->hooks.input)
        vmm_schedule(console->vm, console->input_event, when);
}

void console_end_boot(struct serial_console *console)
{
    console->booting = false;
    text_free(&console->boot_log);
    start_input(console, vm_time(console->vm) + INPUT_PERIOD);
}

static void transfer(struct device *device, struct snapshot *snapshot)
{
    struct serial_console *const console = CONTAINER_OF(device, struct serial_console, device);
    snapshot_text(snapshot, &console->boot_log);
    if (!snapshot->is_checkpoint)
        return;
    SNAPSHOT_FIELD(snapshot, console->booting);
    SNAPSHOT_FIELD(snapshot, console->line);
    SNAPSHOT_FIELD(snapshot, console->length);
    SNAPSHOT_FIELD(snapshot, console->delivered);
}

static void destroy(struct device *device)
{
    struct serial_console *const console = CONTAINER_OF(device, struct serial_console, device);
    text_free(&console->boot_log);
    free(console);
}

struct serial_console *console_create(struct vm *vm)
{
    struct serial_console *const console = must_malloc(sizeof *console);
    *console = (struct serial_console){
        .device = {transfer, .destroy = destroy}, .vm = vm, .booting = vm_runs_commands(&vm->config)};
    vmm_add_device(vm, &console->device);
    console->uart = uart_create(vm, CONSOLE_PORT, CONSOLE_IRQ, transmit, console);
    console->input_event = vmm_add_event(vm, poll_input, console);
    if (!console->booting)
        start_input(console, INPUT_PERIOD);
    return console;
}
