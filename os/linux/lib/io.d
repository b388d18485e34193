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
/* A tail page has a word with the low bit set: its head's address, or a mask that makes that of its own. */
inline uintptr_t __tail_word[struct page *P] = __has_member(struct page, compound_head) ? P->compound_head : P->compound_info;
inline struct page *__head_page[struct page *P] = !(__tail_word[P] & 1) ? P :
    (struct page *)(__tail_word[P] >> 32 == 0xffffffff ? (uintptr_t)P & __tail_word[P] : __tail_word[P] - 1);
inline uint64_t __page_index[struct page *P] = (P - __head_page[P]) +
    (__has_member(struct page, index) ? __head_page[P]->index : __head_page[P]->__folio_index);
/* The low bits of a page's mapping mark anonymous memory. */
inline uintptr_t __bio_mapping[struct bio *B] =
    B->bi_io_vec == NULL || B->bi_iter.bi_size == 0 ? 0 : (uintptr_t)__head_page[B->bi_io_vec->bv_page]->mapping;
inline struct inode *__mapping_inode[uintptr_t M] = M == 0 || M & 3 ? NULL : ((struct address_space *)M)->host;
inline size_t __alias_offset = __has_member(struct dentry, d_u) ? offsetof(struct dentry, d_u) : offsetof(struct dentry, d_alias);
inline struct dentry *__inode_dentry[struct inode *I] = I == NULL || I->i_dentry.first == NULL ? NULL :
    (struct dentry *)((uintptr_t)I->i_dentry.first - __alias_offset);
inline struct dentry *__bio_dentry[struct bio *B] = __direct_file(B) ? ((struct file *)__direct_file(B))->f_path.dentry :
    __inode_dentry[__mapping_inode[__bio_mapping[B]]];

/* A bio has its block device, or else a disk and the number of a partition. */
inline struct gendisk *__bio_disk[struct bio *B] = __has_member(struct bio, bi_bdev) ? B->bi_bdev->bd_disk : B->bi_disk;
inline uint32_t __bio_device[struct bio *B] = __has_member(struct bio, bi_bdev) ? B->bi_bdev->bd_dev :
    B->bi_disk->major << 20 | B->bi_disk->first_minor + B->bi_partno;
inline int __bio_partition[struct bio *B] = !__has_member(struct bio, bi_bdev) ? B->bi_partno :
    __has_member(struct block_device, bd_partno) ? B->bi_bdev->bd_partno : B->bi_bdev->__bd_flags.counter & 0xff;
/* After a name that ends in a digit, as nvme0n1 does, a "p" comes before the number. */
inline string __partition_name[string D, int N] =
    strjoin(strjoin(D, index("0123456789", substr(D, -1)) >= 0 ? "p" : ""), lltostr(N));
inline string __disk_name[struct bio *B] = __bio_partition[B] == 0 ? stringof(__bio_disk[B]->disk_name) :
    __partition_name[stringof(__bio_disk[B]->disk_name), __bio_partition[B]];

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
    b_edev = __bio_device[B];
};

translator devinfo_t < struct bio *B > {
    dev_major = getmajor(__bio_device[B]);
    dev_minor = getminor(__bio_device[B]);
    dev_instance = __bio_disk[B]->first_minor / (__bio_disk[B]->minors ? __bio_disk[B]->minors : 1);
    dev_name = stringof(__bio_disk[B]->disk_name);
    dev_statname = __disk_name[B];
    dev_pathname = strjoin("/dev/", __disk_name[B]);
};

translator fileinfo_t < struct bio *B > {
    fi_name = __bio_dentry[B] ? stringof(__bio_dentry[B]->d_name.name) : "<none>";
    fi_dirname = __bio_dentry[B] ? dirname(dentry_path(__bio_dentry[B])) : "<none>";
    fi_pathname = __bio_dentry[B] ? dentry_path(__bio_dentry[B]) : "<none>";
    fi_offset = __bio_dentry[B] && !__direct_file(B) ?
        __page_index[B->bi_io_vec->bv_page] * 4096 + B->bi_io_vec->bv_offset : -1;
    fi_fs = __bio_dentry[B] ? stringof(__bio_dentry[B]->d_sb->s_type->name) : "<none>";
    fi_mount = __bio_dentry[B] ? dentry_path(__bio_dentry[B]->d_sb->s_root) : "<none>";
    fi_oflags = 0;
};

translator fileinfo_t < struct file *F > {
    fi_name = F ? strjoin(basename(d_path(&F->f_path)), __socket_addresses(F)) : "<none>";
    fi_dirname = F ? dirname(d_path(&F->f_path)) : "<none>";
    fi_pathname = F ? strjoin(d_path(&F->f_path), __socket_addresses(F)) : "<none>";
    fi_offset = F ? F->f_pos : 0;
    fi_fs = F ? stringof(F->f_path.mnt->mnt_sb->s_type->name) : "<none>";
    fi_mount = F ? dentry_path(F->f_path.mnt->mnt_root, F->f_path.mnt) : "<none>";
    fi_oflags = F ? F->f_flags : 0;
};

inline fileinfo_t fds[int fd] = xlate <fileinfo_t> (getf(fd));
