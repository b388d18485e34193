/* Block I/O and open files as the Dynamic Tracing Guide describes them. */

/* b_flags */
inline int B_BUSY = 0x1;
inline int B_DONE = 0x2;
inline int B_ERROR = 0x4;
inline int B_PAGEIO = 0x10;
inline int B_PHYS = 0x20;
inline int B_READ = 0x40;
inline int B_WRITE = 0x100;
inline int B_ASYNC = 0x400;

/* fi_oflags */
inline int O_LARGEFILE = 0100000;
inline int O_RDONLY = 0;
inline int O_WRONLY = 01;
inline int O_RDWR = 02;
inline int O_ACCMODE = 03;
inline int O_CREAT = 0100;
inline int O_EXCL = 0200;
inline int O_NOCTTY = 0400;
inline int O_TRUNC = 01000;
inline int O_APPEND = 02000;
inline int O_NDELAY = 04000;
inline int O_NONBLOCK = 04000;
inline int O_DSYNC = 010000;
inline int O_ASYNC = 020000;
inline int O_DIRECT = 040000;
inline int O_DIRECTORY = 0200000;
inline int O_NOFOLLOW = 0400000;
inline int O_NOATIME = 01000000;
inline int O_CLOEXEC = 02000000;
inline int O_FSYNC = 04010000;
inline int O_RSYNC = 04010000;
inline int O_SYNC = 04010000;
inline int O_PATH = 010000000;
inline int O_TMPFILE = 020200000;
inline int AT_FDCWD = -100;

typedef struct bufinfo {
    int b_flags;
    size_t b_bcount;
    uintptr_t b_addr; /* the struct bio, since its data lies in many pages */
    uint64_t b_lblkno;
    uint64_t b_blkno;
    size_t b_resid;
    size_t b_bufsize;
    uintptr_t b_iodone;
    int b_error;
    uint64_t b_edev;
} bufinfo_t;

typedef struct devinfo {
    int dev_major;
    int dev_minor;
    int dev_instance;
    string dev_name;
    string dev_statname;
    string dev_pathname;
} devinfo_t;

typedef struct fileinfo {
    string fi_name;
    string fi_dirname;
    string fi_pathname;
    int64_t fi_offset;
    string fi_fs;
    string fi_mount;
    int fi_oflags;
} fileinfo_t;

/* The low byte is the operation, which is 0 for a read. */
inline int __bio_reads[struct bio *B] = (B->bi_opf & 0xff) == 0;
/* The low bits of a page's mapping mark anonymous memory. */
inline uintptr_t __bio_mapping[struct bio *B] =
    B->bi_io_vec == NULL || B->bi_iter.bi_size == 0 ? 0 : (uintptr_t)B->bi_io_vec->bv_page->mapping;
inline struct inode *__mapping_inode[uintptr_t M] = M == 0 || M & 3 ? NULL : ((struct address_space *)M)->host;
inline struct dentry *__inode_dentry[struct inode *I] = I == NULL || I->i_dentry.first == NULL ? NULL :
    (struct dentry *)((uintptr_t)I->i_dentry.first - offsetof(struct dentry, d_u));
inline struct dentry *__bio_dentry[struct bio *B] = __inode_dentry[__mapping_inode[__bio_mapping[B]]];

inline string __disk_name[struct block_device *D] = D == D->bd_disk->part0 ? stringof(D->bd_disk->disk_name) :
    strjoin(D->bd_disk->disk_name, lltostr(getminor(D->bd_dev) - D->bd_disk->first_minor));

translator bufinfo_t < struct bio *B > {
    b_flags = (__bio_reads[B] ? B_READ : B_WRITE) | (B->bi_status ? B_ERROR : 0) |
        (probename == "done" ? B_DONE : B_BUSY) | (__mapping_inode[__bio_mapping[B]] ? B_PAGEIO : B_PHYS) |
        (__bio_reads[B] || B->bi_opf & 1 << __REQ_SYNC ? 0 : B_ASYNC);
    b_bcount = B->bi_iter.bi_size;
    b_addr = (uintptr_t)B;
    b_lblkno = B->bi_iter.bi_sector;
    b_blkno = B->bi_iter.bi_sector;
    b_resid = B->bi_status ? B->bi_iter.bi_size : 0;
    b_bufsize = B->bi_iter.bi_size;
    b_iodone = (uintptr_t)B->bi_end_io;
    b_error = B->bi_status ? EIO : 0;
    b_edev = B->bi_bdev->bd_dev;
};

translator devinfo_t < struct bio *B > {
    dev_major = getmajor(B->bi_bdev->bd_dev);
    dev_minor = getminor(B->bi_bdev->bd_dev);
    dev_instance = B->bi_bdev->bd_disk->first_minor / (B->bi_bdev->bd_disk->minors ? B->bi_bdev->bd_disk->minors : 1);
    dev_name = stringof(B->bi_bdev->bd_disk->disk_name);
    dev_statname = __disk_name[B->bi_bdev];
    dev_pathname = strjoin("/dev/", __disk_name[B->bi_bdev]);
};

translator fileinfo_t < struct bio *B > {
    fi_name = __bio_dentry[B] ? stringof(__bio_dentry[B]->d_name.name) : "<none>";
    fi_dirname = __bio_dentry[B] ? dirname(dentry_path(__bio_dentry[B])) : "<none>";
    fi_pathname = __bio_dentry[B] ? dentry_path(__bio_dentry[B]) : "<none>";
    fi_offset = __bio_dentry[B] ? B->bi_io_vec->bv_page->index * 4096 + B->bi_io_vec->bv_offset : -1;
    fi_fs = __bio_dentry[B] ? stringof(__bio_dentry[B]->d_sb->s_type->name) : "<none>";
    fi_mount = __bio_dentry[B] ? dentry_path(__bio_dentry[B]->d_sb->s_root) : "<none>";
    fi_oflags = 0;
};

translator fileinfo_t < struct file *F > {
    fi_name = F ? basename(d_path(&F->f_path)) : "<none>";
    fi_dirname = F ? dirname(d_path(&F->f_path)) : "<none>";
    fi_pathname = F ? d_path(&F->f_path) : "<none>";
    fi_offset = F ? F->f_pos : 0;
    fi_fs = F ? stringof(F->f_path.mnt->mnt_sb->s_type->name) : "<none>";
    fi_mount = F ? dentry_path(F->f_path.mnt->mnt_root, F->f_path.mnt) : "<none>";
    fi_oflags = F ? F->f_flags : 0;
};

inline fileinfo_t fds[int fd] = xlate <fileinfo_t> (getf(fd));
