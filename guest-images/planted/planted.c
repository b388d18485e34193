/*
 * A module with bugs that are planted for docs/debugging.md and the tests. Writing a bug's name to /proc/planted sets
 * it off. Never load this on a machine that matters.
 */
#include <linux/completion.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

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

/* ---- /proc/planted ---- */

static ssize_t set_off(struct file *file, const char __user *text, size_t size, loff_t *position)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } bugs[] = {{"stray", stray}, {"freed", freed}, {"deadlock", deadlock}, {"root", become_root}};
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
