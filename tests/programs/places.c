/*
 * Opens files of each kind and in each kind of jail. Each descriptor is shown to the tracer by fadvise, and its right
 * name is printed: what /proc says outside the jails, and inside them the path from the real root.
 */
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void must(long result)
{
    if (result < 0) {
        perror("places");
        exit(1);
    }
}

static void show(int fd, const char *name, const char *root)
{
    must(fd);
    posix_fadvise(fd, 0, 0, POSIX_FADV_NORMAL);
    printf("guest %s in %s\n", name, root);
    fflush(stdout);
}

static void show_as_proc_does(int fd)
{
    char link[64], name[256] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    must(readlink(link, name, sizeof name - 1));
    show(fd, name, "/");
}

static void in_chroot(void)
{
    must(chroot("/tmp/jail"));
    show(creat("/passwd", 0600), "/tmp/jail/passwd", "/tmp/jail");
}

static void in_namespace(void)
{
    must(unshare(CLONE_NEWNS));
    must(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    show(creat("/tmp/jail/passwd", 0600), "/tmp/jail/passwd", "/");
    show(creat("/tmp/alias/passwd", 0600), "/tmp/alias/passwd", "/");

    must(mount("/tmp/jail", "/etc", NULL, MS_BIND, NULL));
    show(creat("/etc/passwd", 0600), "/tmp/jail/passwd", "/");
    must(mount("none", "/etc", "tmpfs", 0, NULL));
    show(creat("/etc/passwd", 0600), "(unreachable)/etc/passwd", "/");

    must(chdir("/etc"));
    must(mount(".", "/", NULL, MS_MOVE, NULL));
    must(chroot("."));
    show(creat("/passwd", 0600), "(unreachable)/passwd", "(unreachable)/");
}

static void in_child(void (*run)(void))
{
    int status;
    if (fork() == 0) {
        run();
        exit(0);
    }
    must(wait(&status) < 0 || status ? -1 : 0);
}

int main(void)
{
    int ends[2];
    must(pipe(ends));
    show_as_proc_does(ends[0]);
    show_as_proc_does(socket(AF_UNIX, SOCK_STREAM, 0));
    show_as_proc_does(eventfd(0, 0));
    show_as_proc_does(memfd_create("etc/passwd", 0));
    show_as_proc_does(open("/proc/self/ns/mnt", O_RDONLY));
    show_as_proc_does((int)syscall(SYS_pidfd_open, getpid(), 0));
    show_as_proc_does(open("/tmp", O_TMPFILE | O_RDWR, 0600));
    show_as_proc_does(open("/", O_RDONLY));
    const int file = creat("/tmp/gone", 0600);
    show_as_proc_does(file);
    must(unlink("/tmp/gone"));
    show_as_proc_does(file);

    must(mkdir("/tmp/jail", 0700));
    must(mkdir("/tmp/alias", 0700));
    must(mount("/tmp/jail", "/tmp/alias", NULL, MS_BIND, NULL));
    in_child(in_chroot);
    in_child(in_namespace);
    return 0;
}
