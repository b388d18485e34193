/*
 * The checksum is the sum of the blocks' hashes, each seeded with its offset, so threads can take the blocks in any
 * order. The file is read and not mapped, because a bad sector in a mapping would raise SIGBUS.
 */
#include "base/checksum.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
#include <xxh_x86dispatch.h>

#define BLOCK_SIZE (128 * KIB)
#define BYTES_PER_HELPER (16 * MIB)
#define MAX_HELPERS 3

struct job {
    int fd;
    uint64_t size;
    _Atomic uint64_t next_offset, sum;
    atomic_bool failed;
};

static void *hash_blocks(void *argument)
{
    struct job *const job = argument;
    uint8_t block[BLOCK_SIZE];
    for (uint64_t offset; (offset = atomic_fetch_add(&job->next_offset, BLOCK_SIZE)) < job->size && !job->failed;) {
        const size_t size = MIN(job->size - offset, BLOCK_SIZE);
        if (pread(job->fd, block, size, (off_t)offset) == (ssize_t)size)
            job->sum += XXH3_64bits_withSeed(block, size, offset);
        else
            job->failed = true;
    }
    return NULL;
}

bool checksum_file(int fd, uint64_t size, uint64_t *checksum)
{
    struct job job = {.fd = fd, .size = size};
    pthread_t helpers[MAX_HELPERS];
    size_t count = 0;
    /* The first call picks the code for this processor, which is not safe to do on several threads at once. */
    (void)XXH3_64bits(&job, sizeof job);
    while (count < MIN(size / BYTES_PER_HELPER, MAX_HELPERS) &&
           pthread_create(&helpers[count], NULL, hash_blocks, &job) == 0)
        count++;
    hash_blocks(&job);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
    *checksum = job.sum;
    return !job.failed;
}
