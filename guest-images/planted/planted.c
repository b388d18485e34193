/*
 * A module with bugs that are planted for the docs and the tests. Writing a bug's name to /proc/planted sets it off,
 * or gives it one chance. Never load this on a machine that matters.
 */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/version.h>

static DECLARE_COMPLETION(helper_done);

/* The helper runs on the last CPU and the caller on the first, so that two share the work if there are two. */
static int start_helper(int (*work)(void *), const char *name)
{
    struct task_struct *const helper = kthread_create(work, NULL, "%s", name);
    if (IS_ERR(helper))
        return PTR_ERR(helper);
    reinit_completion(&helper_done);
    set_cpus_allowed_ptr(current, cpumask_of(0));
    kthread_bind(helper, num_online_cpus() - 1);
    wake_up_process(helper);
    return 0;
}

/* ---- stray: one thread writes past an array, and another crashes on what lay behind it ---- */

#define SAMPLE_COUNT 8

struct sensor {
    u64 reading;
};

static struct sensor thermometer = {.reading = 21};

static struct station {
    u64 samples[SAMPLE_COUNT];
    struct sensor *sensor;
} station = {.sensor = &thermometer};

static noinline void store_sample(u64 *samples, u32 index, u64 value)
{
    samples[index] = value; /* the stray write */
}

static int take_samples(void *unused)
{
    for (u32 round = 0; round <= SAMPLE_COUNT; round++) {
        store_sample(station.samples, round, 1000 + round);
        usleep_range(200, 300);
    }
    complete(&helper_done);
    return 0;
}

static noinline u64 read_sensor(void)
{
    return READ_ONCE(station.sensor)->reading; /* the crash */
}

static int stray(void)
{
    const int error = start_helper(take_samples, "sampler");
    if (error)
        return error;
    wait_for_completion(&helper_done);
    msleep(20);
    return read_sensor() == thermometer.reading ? 0 : -EIO;
}

/* ---- freed: a late reply writes to a ticket that has been freed, and nothing crashes ---- */

struct ticket {
    u64 number;
    u64 replies;
    char text[80];
};

static struct ticket *open_ticket;
static volatile u64 closed_tickets;

static noinline void close_ticket(struct ticket *ticket)
{
    kfree(ticket); /* the free */
    closed_tickets++;
}

static noinline void count_reply(struct ticket *ticket)
{
    ticket->replies++; /* the use after it */
}

static int freed(void)
{
    open_ticket = kzalloc(sizeof *open_ticket, GFP_KERNEL);
    if (!open_ticket)
        return -ENOMEM;
    count_reply(open_ticket);
    close_ticket(open_ticket);
    count_reply(open_ticket);
    return 0;
}

/* ---- deadlock: two threads take two locks in opposite orders ---- */

static DEFINE_MUTEX(inbox_lock);
static DEFINE_MUTEX(outbox_lock);

static noinline int receive_mail(void *unused)
{
    mutex_lock(&inbox_lock);
    msleep(10);
    mutex_lock(&outbox_lock); /* the receiver waits */
    mutex_unlock(&outbox_lock);
    mutex_unlock(&inbox_lock);
    return 0;
}

static noinline int deadlock(void)
{
    const int error = start_helper(receive_mail, "receiver");
    mutex_lock(&outbox_lock);
    msleep(10);
    mutex_lock(&inbox_lock); /* the sender waits */
    mutex_unlock(&inbox_lock);
    mutex_unlock(&outbox_lock);
    return error;
}

/* ---- root: what an exploit does, past commit_creds ---- */

static noinline int become_root(void)
{
    ((struct cred *)current_cred())->euid = GLOBAL_ROOT_UID; /* the direct write */
    return 0;
}

/* ---- lost: two threads each add to a count once, with no lock ---- */

static u64 visitors;

static noinline void count_visitor(void)
{
    const u64 before = READ_ONCE(visitors);
    WRITE_ONCE(visitors, before + 1); /* the lost update */
}

static int visit_later(void *unused)
{
    usleep_range(300, 400);
    WRITE_ONCE(visitors, READ_ONCE(visitors) + 1); /* the update that it undoes */
    complete(&helper_done);
    return 0;
}

static int lost(void)
{
    const int error = start_helper(visit_later, "visitor");
    if (error)
        return error;
    count_visitor();
    wait_for_completion(&helper_done);
    WARN_ON(visitors != 2);
    visitors = 0;
    return 0;
}

/* ---- closed: one thread frees a session that another has just looked up ---- */

struct session {
    struct sensor *sensor;
    char key[56];
};

static struct session *open_session;

static int close_later(void *unused)
{
    usleep_range(300, 400);
    struct session *const session = xchg(&open_session, NULL);
    WRITE_ONCE(session->sensor, NULL); /* the teardown */
    kfree(session);
    complete(&helper_done);
    return 0;
}

static noinline u64 read_session(void)
{
    const struct session *const session = READ_ONCE(open_session);
    return session ? READ_ONCE(session->sensor)->reading : thermometer.reading; /* the use of the session */
}

static int closed(void)
{
    open_session = kzalloc(sizeof *open_session, GFP_KERNEL);
    if (!open_session)
        return -ENOMEM;
    open_session->sensor = &thermometer;
    const int error = start_helper(close_later, "closer");
    if (error) {
        kfree(xchg(&open_session, NULL));
        return error;
    }
    const u64 reading = read_session();
    wait_for_completion(&helper_done);
    return reading == thermometer.reading ? 0 : -EIO;
}

/* ---- interrupted: a thread and a timer's handler set flags in one word, and the thread leaves interrupts on ---- */

#define SENT 1
#define TIMED_OUT 2

static u64 request_flags;

static enum hrtimer_restart time_out(struct hrtimer *timer)
{
    WRITE_ONCE(request_flags, READ_ONCE(request_flags) | TIMED_OUT); /* the handler's flag */
    complete(&helper_done);
    return HRTIMER_NORESTART;
}

static noinline void mark_sent(void)
{
    const u64 flags = READ_ONCE(request_flags);
    WRITE_ONCE(request_flags, flags | SENT); /* the thread's flag */
}

static int interrupted(void)
{
    static struct hrtimer timer;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 13, 0)
    hrtimer_setup(&timer, time_out, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
#else
    hrtimer_init(&timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
    timer.function = time_out;
#endif
    reinit_completion(&helper_done);
    request_flags = 0;
    hrtimer_start(&timer, ns_to_ktime(500 * NSEC_PER_USEC), HRTIMER_MODE_REL_HARD);
    mark_sent();
    wait_for_completion(&helper_done);
    hrtimer_cancel(&timer);
    WARN_ON(request_flags != (SENT | TIMED_OUT));
    return 0;
}

/* ---- unwound: if its second allocation fails, the way out uses what that should have given ---- */

struct mailbox {
    struct ticket *last;
};

static noinline void close_mailbox(struct mailbox *box)
{
    closed_tickets += box->last->replies; /* the error path's crash; NOLINT(clang-analyzer-core.*) */
    kfree(box->last);
    kfree(box);
}

static int unwound(void)
{
    struct mailbox *const box = kzalloc(sizeof *box, GFP_KERNEL);
    if (!box)
        return -ENOMEM;
    box->last = kzalloc(sizeof *box->last, GFP_KERNEL);
    const int error = box->last ? 0 : -ENOMEM;
    close_mailbox(box);
    return error;
}

/* ---- leak: of two buffers, one is forgotten ---- */

static void *drafts[2];

static noinline int leak(void)
{
    WRITE_ONCE(drafts[0], kmalloc(200, GFP_KERNEL));
    WRITE_ONCE(drafts[1], kmalloc(300, GFP_KERNEL));
    kfree(drafts[0]);
    return 0;
}

/* ---- /proc/planted ---- */

static ssize_t set_off(struct file *file, const char __user *text, size_t size, loff_t *position)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } bugs[] = {{"stray", stray}, {"freed", freed},   {"deadlock", deadlock},       {"root", become_root},
                {"lost", lost},   {"closed", closed}, {"interrupted", interrupted}, {"unwound", unwound},
                {"leak", leak}};
    char name[16] = {0};
    if (copy_from_user(name, text, min(size, sizeof name - 1)))
        return -EFAULT;
    for (size_t i = 0; i < ARRAY_SIZE(bugs); i++)
        if (sysfs_streq(name, bugs[i].name))
            return bugs[i].run() ?: (ssize_t)size;
    return -EINVAL;
}

static int __init planted_init(void)
{
    static const struct proc_ops operations = {.proc_write = set_off};
    return proc_create("planted", 0222, NULL, &operations) ? 0 : -ENOMEM;
}

static void __exit planted_exit(void)
{
    remove_proc_entry("planted", NULL);
}

module_init(planted_init);
module_exit(planted_exit);
MODULE_DESCRIPTION("Planted bugs");
MODULE_LICENSE("Dual MIT/GPL");
