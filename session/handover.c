#include "session/handover.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"

#define MOST_OWED (20 * NS_PER_MS)

void bell_ring(int bell)
{
    const int saved = errno;
    eventfd_write(bell, 1);
    errno = saved;
}

enum wait_result bell_wait(int bell, int fd, short events, uint64_t deadline)
{
    const uint64_t now = host_time_ns();
    const struct timespec left = timespec_from_ns(deadline > now ? deadline - now : 0);
    struct pollfd watched[] = {{.fd = fd, .events = events}, {.fd = bell, .events = POLLIN}};
    if (ppoll(watched, ARRAY_LEN(watched), deadline == NO_DEADLINE ? NULL : &left, NULL) == 0)
        return WAIT_TIMED_OUT;
    if (watched[0].revents)
        return WAIT_READY;
    eventfd_t rings;
    eventfd_read(bell, &rings);
    return WAIT_RUNG;
}

bool handover_init(struct handover *handover, const struct handover_ops *ops, void *context)
{
    *handover = (struct handover){.ops = ops,
                                  .context = context,
                                  .machine_bell = -1,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    handover->consumer_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (handover->consumer_bell < 0)
        return false;
    handover->machine_bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (handover->machine_bell < 0) {
        close(handover->consumer_bell);
        handover->consumer_bell = -1;
    }
    return handover->machine_bell >= 0;
}

static void *machine_thread(void *argument)
{
    struct handover *const handover = argument;
    pthread_mutex_lock(&handover->lock);
    while (!handover->quitting) {
        if (handover->is_wanted || !handover->ops->may_run(handover->context)) {
            pthread_mutex_unlock(&handover->lock);
            bell_wait(handover->machine_bell, -1, 0, NO_DEADLINE);
            pthread_mutex_lock(&handover->lock);
            continue;
        }
        handover->running = true;
        pthread_mutex_unlock(&handover->lock);
        handover->ops->run(handover->context);
        pthread_mutex_lock(&handover->lock);
        handover->running = false;
        if (handover->is_wanted)
            pthread_cond_broadcast(&handover->changed);
    }
    pthread_mutex_unlock(&handover->lock);
    return NULL;
}

bool handover_start(struct handover *handover, struct error *err)
{
    handover->started = thread_start(&handover->thread, machine_thread, handover);
    return handover->started || error_errno(err, "cannot start the machine's thread");
}

void handover_deinit(struct handover *handover)
{
    if (handover->started) {
        handover_hold(handover, false);
        pthread_mutex_lock(&handover->lock);
        handover->quitting = true;
        pthread_mutex_unlock(&handover->lock);
        handover_release(handover);
        pthread_join(handover->thread, NULL);
    }
    close(handover->consumer_bell);
    close(handover->machine_bell);
}

void handover_hold(struct handover *handover, bool is_polite)
{
    pthread_mutex_lock(&handover->lock);
    for (const uint64_t ticket = handover->next_ticket++; handover->serving != ticket;)
        pthread_cond_wait(&handover->changed, &handover->lock);
    const struct timespec owed = timespec_from_ns(handover->owed_until);
    while (is_polite && host_time_ns() < handover->owed_until)
        pthread_cond_clockwait(&handover->changed, &handover->lock, CLOCK_MONOTONIC, &owed);

    handover->is_wanted = true;
    if (handover->running) {
        handover->ops->interrupt(handover->context);
        bell_ring(handover->machine_bell);
    }
    while (handover->running)
        pthread_cond_wait(&handover->changed, &handover->lock);
    handover->held_at = is_polite ? host_time_ns() : 0;
    pthread_mutex_unlock(&handover->lock);
}

void handover_release(struct handover *handover)
{
    pthread_mutex_lock(&handover->lock);
    if (handover->held_at) {
        const uint64_t now = host_time_ns();
        handover->owed_until = now + MIN(now - handover->held_at, MOST_OWED);
    }
    handover->is_wanted = false;
    handover->serving++;
    pthread_cond_broadcast(&handover->changed);
    if (handover->started)
        bell_ring(handover->machine_bell);
    pthread_mutex_unlock(&handover->lock);
}

bool handover_wanted(struct handover *handover)
{
    pthread_mutex_lock(&handover->lock);
    const bool wanted = handover->running && handover->is_wanted;
    pthread_mutex_unlock(&handover->lock);
    return wanted;
}
