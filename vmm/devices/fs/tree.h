/*
 * The host's files as the guest knows them. Every way to a host file leads through here.
 *
 * Confinement. A node remembers its parent and its name, not a descriptor. Each use opens that path afresh, beneath
 * the root and through no symlink, as O_PATH, and checks that it is still the same file. So a folder that has been
 * moved out of the share is out of reach at once. Only a regular file or a folder is ever opened for real.
 *
 * Reproducibility. The guest sees nothing that the host changes by itself. Inode numbers count up in the order of
 * first sight, and nodes stay to keep them. A file has one time, that of its last change, and the guest's own changes
 * bear the guest's time. A folder has the time of the mount.
 *
 * Functions that return an int give a descriptor or 0 for success, and minus an errno for failure.
 */
#pragma once

#include <linux/fuse.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/map.h"

#define READER_CACHE_SIZE 16
#define SETID_BITS (S_ISUID | S_ISGID)

struct fs_node {
    uint64_t id;       /* the guest's node and inode number */
    uint64_t identity; /* of the host's file */
    uint64_t lookups;  /* that the guest has yet to forget */
    uint64_t parent;   /* 0 once the name has been removed */
    char *name;
    uint64_t path_digest; /* of the path by which it was last found */
    struct timespec date; /* what the guest reads as its time, if `dated` */
    bool dated;           /* the guest has changed the file or set its time */
    uint32_t uid, gid;    /* the guest's chown changes only these, and never the host's file */
    uint16_t type;        /* as in st_mode */
    bool sealed;          /* a mount of a kernel's own file system, which shows as an empty folder */
    bool deleted;         /* the host's file has no name left */

    int pin; /* O_PATH, or -1: reaches a file whose name was removed, while the guest still uses it */
    /* The one descriptor for writing, which the guest's `writer_count` open files share. */
    int writer;
    uint32_t writer_count;
};

struct fs_tree {
    int root_fd;
    struct map by_id, by_identity;
    uint64_t last_id;
    uint64_t changes; /* see fs_server_changes */
    time_t mounted_at;
    uint32_t held, max_held; /* pins and writers */
    struct {
        uint64_t id;
        int fd;
    } readers[READER_CACHE_SIZE];
    char *hidden_path;
};

/* Returns the result of a system call, or minus errno if it has failed. */
int fs_result(long result);

/* After a failure too, the tree must be closed. */
bool fs_tree_open(struct fs_tree *tree, const char *path, const char *hidden, struct error *err);
/* Leaves it as fs_tree_open did. */
void fs_tree_reset(struct fs_tree *tree);
void fs_tree_close(struct fs_tree *tree);

/* Opens the node's file as O_PATH. The caller closes the descriptor. */
int fs_node_open(const struct fs_tree *tree, const struct fs_node *node);
/* A descriptor's path under /proc/self/fd, for the system calls that take no O_PATH descriptor. */
struct fs_fd_path {
    char text[32];
};
struct fs_fd_path fs_fd_path(int fd);

/* Whether the guest may know of this entry of an open folder: 0, ENOENT if there is none, or EPERM if it is hidden. */
int fs_tree_check(const struct fs_tree *tree, int folder_fd, const char *name);
/* Finds or makes the entry's node. `is_new` says that the guest has just made the file. No lookup is counted. */
int fs_tree_find(struct fs_tree *tree, const struct fs_node *folder, int folder_fd, const char *name, bool is_new,
                 struct fs_node **found);
void fs_node_move(struct fs_tree *tree, struct fs_node *node, const struct fs_node *folder, const char *name);
/* Notes that the node's name has been removed. `fd` is from an fs_node_open before that, and the tree takes it over. */
void fs_node_unlinked(struct fs_tree *tree, struct fs_node *node, int fd);
void fs_node_forget(struct fs_tree *tree, struct fs_node *node, uint64_t count);

static inline void fs_node_date(struct fs_node *node, struct timespec date)
{
    node->date = date;
    node->dated = true;
}

int fs_node_attributes(const struct fs_tree *tree, const struct fs_node *node, struct fuse_attr *attributes);
/* Returns a descriptor for reading the node's file. The tree owns it. */
int fs_node_reader(struct fs_tree *tree, const struct fs_node *node);
/* Opens a regular file for writing, and takes away its setuid and setgid bits. The caller closes the descriptor. */
int fs_node_open_writer(const struct fs_tree *tree, const struct fs_node *node);
/* Counts one more open of the node for writing. The tree takes `fd` over. */
int fs_node_add_writer(struct fs_tree *tree, struct fs_node *node, int fd);
void fs_node_drop_writer(struct fs_tree *tree, struct fs_node *node);
