/* A version is a tree whose leaves are pages. Nodes are counted and shared, and a missing one means the originals. */
#include "vmm/history/versions.h"

#define FAN_BITS 6
#define FAN (1u << FAN_BITS)

struct version {
    uint64_t users;
    union {
        struct version *children[FAN];
        uint8_t bytes[VM_PAGE_SIZE]; /* at height 0; only a leaf is allocated in full */
    };
};

/* It is never counted or freed. */
static const struct version zero_page;

static struct version *share(struct version *node)
{
    if (node && node != &zero_page)
        node->users++;
    return node;
}

static void release(struct versions *versions, struct version *node, uint32_t height)
{
    if (!node || node == &zero_page || --node->users)
        return;
    for (uint32_t i = 0; height && i < FAN; i++)
        release(versions, node->children[i], height - 1);
    versions->kept_pages -= height == 0;
    free(node);
}

static uint32_t child_index(uint64_t number, uint32_t height)
{
    return (number >> FAN_BITS * (height - 1)) % FAN;
}

static const struct version *page_of(const struct versions *versions, const struct version *node, uint64_t number)
{
    for (uint32_t height = versions->height; node && height; height--)
        node = node->children[child_index(number, height)];
    return node ?: map_get(&versions->originals, number);
}

static struct version *keep_page(struct versions *versions, const uint8_t *bytes)
{
    if (memcmp(bytes, zero_page.bytes, VM_PAGE_SIZE) == 0)
        return (struct version *)&zero_page;
    struct version *const page = must_malloc(sizeof *page);
    page->users = 1;
    memcpy(page->bytes, bytes, VM_PAGE_SIZE);
    versions->kept_pages++;
    return page;
}

/* Copies the nodes on the way that other versions use. */
static void put_page(struct versions *versions, uint64_t number, struct version *page)
{
    struct version **link = &versions->current;
    for (uint32_t height = versions->height; height; height--) {
        struct version *const old = *link;
        if (!old || old->users > 1) {
            *link = must_calloc(1, offsetof(struct version, children) + sizeof old->children);
            (*link)->users = 1;
            for (uint32_t i = 0; old && i < FAN; i++)
                (*link)->children[i] = share(old->children[i]);
            release(versions, old, height);
        }
        link = &(*link)->children[child_index(number, height)];
    }
    release(versions, *link, 0);
    *link = page;
}

void versions_begin(struct versions *versions)
{
    versions->opened = must_calloc(versions->source.page_count / 64 + 1, sizeof *versions->opened);
    for (versions->height = 1; versions->source.page_count >> FAN_BITS * versions->height;)
        versions->height++;
}

void versions_free(struct versions *versions)
{
    release(versions, versions->current, versions->height);
    MAP_FOREACH (entry, &versions->originals)
        release(versions, entry->value, 0);
    map_free(&versions->originals);
    VEC_FREE(&versions->changed);
    free(versions->opened);
}

void versions_open_closed(struct versions *versions, uint64_t number)
{
    versions->opened[number / 64] |= UINT64_C(1) << number % 64;
    VEC_PUSH(&versions->changed, number);
    if (map_get(&versions->originals, number))
        return;
    uint8_t bytes[VM_PAGE_SIZE];
    versions->source.read(versions->source.context, number, bytes);
    map_put(&versions->originals, number, keep_page(versions, bytes));
}

static void close_all(struct versions *versions)
{
    VEC_FOREACH (number, &versions->changed) {
        versions->opened[*number / 64] = 0;
        if (versions->source.close)
            versions->source.close(versions->source.context, *number);
    }
    versions->changed.count = 0;
}

struct version *versions_take(struct versions *versions)
{
    uint8_t bytes[VM_PAGE_SIZE];
    VEC_FOREACH (number, &versions->changed) {
        versions->source.read(versions->source.context, *number, bytes);
        if (memcmp(bytes, page_of(versions, versions->current, *number)->bytes, sizeof bytes) != 0)
            put_page(versions, *number, keep_page(versions, bytes));
    }
    close_all(versions);
    return share(versions->current);
}

/* `number` is that of the nodes among those of their height. */
static void write_differences(struct versions *versions, const struct version *from, const struct version *to,
                              uint32_t height, uint64_t number)
{
    if (from == to)
        return;
    if (height == 0 && !versions_may_change(versions, number))
        versions->source.write(versions->source.context, number,
                               (to ?: (const struct version *)map_get(&versions->originals, number))->bytes);
    for (uint32_t i = 0; height && i < FAN; i++)
        write_differences(versions, from ? from->children[i] : NULL, to ? to->children[i] : NULL, height - 1,
                          number * FAN + i);
}

void versions_restore(struct versions *versions, struct version *version)
{
    VEC_FOREACH (number, &versions->changed)
        versions->source.write(versions->source.context, *number, page_of(versions, version, *number)->bytes);
    write_differences(versions, versions->current, version, versions->height, 0);
    close_all(versions);
    share(version);
    release(versions, versions->current, versions->height);
    versions->current = version;
}

void versions_drop(struct versions *versions, struct version *version)
{
    release(versions, version, versions->height);
}
