#include "vmm/devices/uart.h"

#include <linux/serial_reg.h>

#include "base/alloc.h"

#define FIFO_SIZE 16
#define IER_MASK 0x0f
#define MCR_MASK 0x1f
#define IIR_FIFOS_ENABLED 0xc0

struct uart_state {
    uint8_t ier, lcr, mcr, scratch;
    uint8_t divisor[2];
    bool fifos_enabled;
    bool transmit_interrupt;
    bool irq_level;
    bool at_break; /* the first byte received stands for a break */
    uint8_t received_count;
    uint8_t received[FIFO_SIZE];
};

struct uart {
    struct device device;
    struct vm *vm;
    uint32_t irq;
    void (*transmit)(void *context, uint8_t byte);
    void *context;
    struct uart_state state;
};

static uint8_t pending_interrupt(const struct uart_state *state)
{
    if (state->ier & UART_IER_RDI && state->received_count)
        return UART_IIR_RDI;
    return state->ier & UART_IER_THRI && state->transmit_interrupt ? UART_IIR_THRI : UART_IIR_NO_INT;
}

static void update_irq(struct uart *uart)
{
    const bool level = pending_interrupt(&uart->state) != UART_IIR_NO_INT;
    if (level != uart->state.irq_level)
        vmm_set_irq(uart->vm, uart->irq, level);
    uart->state.irq_level = level;
}

static void push_received(struct uart_state *state, uint8_t byte)
{
    if (state->received_count < FIFO_SIZE)
        state->received[state->received_count++] = byte;
}

static uint8_t pop_received(struct uart_state *state)
{
    if (!state->received_count)
        return 0;
    const uint8_t byte = state->received[0];
    state->at_break = false;
    memmove(state->received, state->received + 1, --state->received_count);
    return byte;
}

static uint8_t modem_status(uint8_t mcr)
{
    if (!(mcr & UART_MCR_LOOP))
        return UART_MSR_DCD | UART_MSR_DSR | UART_MSR_CTS;
    return (mcr & UART_MCR_OUT2 ? UART_MSR_DCD : 0) | (mcr & UART_MCR_OUT1 ? UART_MSR_RI : 0) |
           (mcr & UART_MCR_DTR ? UART_MSR_DSR : 0) | (mcr & UART_MCR_RTS ? UART_MSR_CTS : 0);
}

static uint8_t line_status(const struct uart_state *state)
{
    const uint8_t receiver = state->at_break ? UART_LSR_DR | UART_LSR_BI : UART_LSR_DR;
    return UART_LSR_THRE | UART_LSR_TEMT | (state->received_count ? receiver : 0);
}

static uint8_t identify_interrupt(struct uart_state *state)
{
    const uint8_t pending = pending_interrupt(state);
    if (pending == UART_IIR_THRI)
        state->transmit_interrupt = false;
    return pending | (state->fifos_enabled ? IIR_FIFOS_ENABLED : 0);
}

static uint8_t read_register(struct uart_state *state, uint64_t index)
{
    switch (index) {
    case UART_RX: return pop_received(state);
    case UART_IER: return state->ier;
    case UART_IIR: return identify_interrupt(state);
    case UART_LCR: return state->lcr;
    case UART_MCR: return state->mcr;
    case UART_LSR: return line_status(state);
    case UART_MSR: return modem_status(state->mcr);
    default: return state->scratch;
    }
}

static void send(struct uart *uart, uint8_t byte)
{
    if (uart->state.mcr & UART_MCR_LOOP)
        push_received(&uart->state, byte);
    else if (uart->transmit)
        uart->transmit(uart->context, byte);
    uart->state.transmit_interrupt = true;
}

static void write_register(struct uart *uart, uint64_t index, uint8_t value)
{
    struct uart_state *const state = &uart->state;
    switch (index) {
    case UART_TX: send(uart, value); break;
    case UART_IER:
        state->transmit_interrupt |= !!(value & ~state->ier & UART_IER_THRI);
        state->ier = value & IER_MASK;
        break;
    case UART_FCR:
        state->fifos_enabled = value & UART_FCR_ENABLE_FIFO;
        if (value & UART_FCR_CLEAR_RCVR) {
            state->received_count = 0;
            state->at_break = false;
        }
        break;
    case UART_LCR: state->lcr = value; break;
    case UART_MCR: state->mcr = value & MCR_MASK; break;
    case UART_SCR: state->scratch = value; break;
    default: break;
    }
}

static void handle(void *context, struct bus_access *access)
{
    struct uart *const uart = context;
    struct uart_state *const state = &uart->state;
    const bool divisor = state->lcr & UART_LCR_DLAB && access->offset <= UART_DLM;
    if (!access->write)
        access->value = divisor ? state->divisor[access->offset] : read_register(state, access->offset);
    else if (divisor)
        state->divisor[access->offset] = access->value;
    else
        write_register(uart, access->offset, access->value);
    update_irq(uart);
}

size_t uart_room(const struct uart *uart)
{
    const bool ready = (uart->state.mcr & (UART_MCR_RTS | UART_MCR_LOOP)) == UART_MCR_RTS;
    return ready ? FIFO_SIZE - uart->state.received_count : 0;
}

void uart_receive(struct uart *uart, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        push_received(&uart->state, data[i]);
    update_irq(uart);
}

void uart_break(struct uart *uart)
{
    uart->state.received_count = 0;
    uart->state.at_break = true;
    uart_receive(uart, (const uint8_t[]){0}, 1);
}

static void transfer(struct device *device, struct snapshot *snapshot)
{
    SNAPSHOT_FIELD(snapshot, CONTAINER_OF(device, struct uart, device)->state);
}

static void destroy(struct device *device)
{
    free(CONTAINER_OF(device, struct uart, device));
}

struct uart *uart_create(struct vm *vm, uint16_t port, uint32_t irq, void (*transmit)(void *context, uint8_t byte),
                         void *context)
{
    struct uart *const uart = must_malloc(sizeof *uart);
    *uart = (struct uart){{transfer, .destroy = destroy}, vm, irq, transmit, context, .state.divisor = {1}};
    vmm_add_device(vm, &uart->device);
    vmm_claim(vm, BUS_PORT, port, UART_PORT_COUNT, handle, uart);
    return uart;
}
