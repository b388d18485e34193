/*
 * The guest runs on a thread of its own, which takes turns with the consumer's. Whichever has the turn owns the whole
 * session, so nothing in it has a lock of its own.
 *
 * The threads wait for news on eventfds and not on condition variables, so that a signal handler can wake them, and so
 * that the machine's thread can wait for a pipe and for the consumer at once.
 *
 * The consumers of attached sessions take their turns here too, in the order of their asking.
 */
#pragma once

#include <pthread.h>

#include "base/error.h"

#define NO_DEADLINE UINT64_MAX

/* What the machine's thread does. */
struct handover_ops {
    bool (*may_run)(void *context);   /* whether it has any use for the turn */
    void (*run)(void *context);       /* takes the turn for a short while */
    void (*interrupt)(void *context); /* on the consumer's thread: makes `run` return soon */
};

struct handover {
    const struct handover_ops *ops;
    void *context;
    int consumer_bell, machine_bell;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards the members below */
    pthread_cond_t changed;
    uint64_t next_ticket, serving;
    bool is_wanted; /* a consumer has the turn, or waits only for the machine's thread */
    bool running, quitting;
    uint64_t held_at, owed_until; /* in host time */
};

/* On failure errno holds the cause. */
bool handover_init(struct handover *handover, const struct handover_ops *ops, void *context);
/* Starts the machine's thread. */
bool handover_start(struct handover *handover, struct error *err);
/* Ends that thread, if it was started. The consumer must not have the turn. */
void handover_deinit(struct handover *handover);

/* A consumer takes the turn and gives it back. A polite one first leaves the guest as much time as the last took. */
void handover_hold(struct handover *handover, bool is_polite);
void handover_release(struct handover *handover);
/* Whether the consumer waits for the turn. */
bool handover_wanted(struct handover *handover);

/* A *bell* is the eventfd on which one of the threads waits. Ringing it is safe in a signal handler. */
void bell_ring(int bell);

enum wait_result {
    WAIT_READY,
    WAIT_RUNG, /* or a signal came */
    WAIT_TIMED_OUT,
};

/* Waits until the bell rings, `fd` (which may be -1) has one of poll's `events`, or the host's clock is at `deadline`.
 */
enum wait_result bell_wait(int bell, int fd, short events, uint64_t deadline);
