/* A 16550A whose transmitter is never busy. */
#pragma once

#include "vmm/device.h"

#define UART_PORT_COUNT 8
#define CONSOLE_PORT 0x3f8
#define DOORBELL_PORT 0x2f8

/* Adds a UART to the machine, which destroys it. `transmit` gets each byte that the guest sends, and may be NULL. */
struct uart *uart_create(struct vm *vm, uint16_t port, uint32_t irq, void (*transmit)(void *context, uint8_t byte),
                         void *context);

/*
 * Returns how many bytes uart_receive can take. That is 0 until the guest has raised RTS, so that no input is lost
 * while its driver sets the port up.
 */
size_t uart_room(const struct uart *uart);
void uart_receive(struct uart *uart, const uint8_t *data, size_t size);
/* Receives a break, in place of whatever the guest has yet to read. */
void uart_break(struct uart *uart);
