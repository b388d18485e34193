#include "base/cache.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "tests/unit/unit.h"

#define SPAN(text) ((struct span){(const uint8_t *)(text), sizeof(text) - 1})

static int enter_new_home(void **state)
{
    char *const home = must_strdup("/tmp/cache-test-XXXXXX");
    *state = home;
    return !mkdtemp(home) || chdir(home) != 0 || setenv("XDG_CACHE_HOME", home, true) != 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int remove_home(void **state)
{
    AUTO_FREE char *const home = *state;
    return nftw(home, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static struct cache_key key_for(const char *word)
{
    struct cache_key key = {.kind = word};
    cache_key_add_string(&key, word);
    return key;
}

static bool store(const char *word)
{
    const struct cache_key key = key_for(word);
    return cache_store(&key, (const struct span[]){SPAN("one "), SPAN("two")}, 2);
}

static bool is_there(const char *word)
{
    const struct cache_key key = key_for(word);
    struct cache_entry entry;
    const bool found = cache_open(&key, &entry);
    if (found) {
        assert_int_equal(entry.contents.size, strlen("one two"));
        assert_memory_equal(entry.contents.data, "one two", entry.contents.size);
    }
    cache_close(&entry);
    return found;
}

static char *only_match(const char *pattern)
{
    glob_t matches;
    assert_int_equal(glob(pattern, 0, NULL, &matches), 0);
    assert_int_equal(matches.gl_pathc, 1);
    char *const path = must_strdup(matches.gl_pathv[0]);
    globfree(&matches);
    return path;
}

UNIT_TEST(keys_tell_their_parts_apart)
{
    struct cache_key keys[4] = {0};
    cache_key_add(&keys[0], "ab", 2);
    cache_key_add(&keys[0], "c", 1);
    cache_key_add(&keys[1], "a", 1);
    cache_key_add(&keys[1], "bc", 2);
    cache_key_add_string(&keys[2], NULL);
    cache_key_add_string(&keys[3], "");
    assert_int_not_equal(keys[0].hash[0], keys[1].hash[0]);
    assert_int_not_equal(keys[2].hash[0], keys[3].hash[0]);
}

UNIT_TEST(a_truncated_entry_is_a_miss_and_is_replaced)
{
    assert_false(is_there("a"));
    assert_true(store("a"));
    assert_true(is_there("a"));
    AUTO_FREE char *const path = only_match("vdtrace/*");
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    for (off_t size = status.st_size - 1; size >= 0; size--) {
        assert_int_equal(truncate(path, size), 0);
        assert_false(is_there("a"));
    }
    assert_true(store("a"));
    assert_true(is_there("a"));
}

static void flip_byte(const char *path, off_t offset)
{
    const int fd = open(path, O_RDWR);
    uint8_t byte;
    assert_int_equal(pread(fd, &byte, 1, offset), 1);
    byte ^= 1;
    assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
    close(fd);
}

UNIT_TEST(a_flipped_bit_anywhere_is_a_miss)
{
    const size_t size = 40 * MIB + 5;
    const struct cache_key key = key_for("big");
    AUTO_FREE uint8_t *const zeros = must_calloc(size, 1);
    assert_true(cache_store(&key, &(struct span){zeros, size}, 1));
    AUTO_FREE char *const path = only_match("vdtrace/*");
    struct stat status;
    assert_int_equal(stat(path, &status), 0);

    struct cache_entry entry;
    const size_t offsets[] = {0, MIB - 1, MIB, 33 * MIB + 77, size - 1, size, status.st_size - 1};
    for (size_t i = 0; i < ARRAY_LEN(offsets); i++) {
        flip_byte(path, (off_t)offsets[i]);
        assert_false(cache_open(&key, &entry));
        flip_byte(path, (off_t)offsets[i]);
    }
    assert_true(cache_open(&key, &entry));
    cache_close(&entry);
}

UNIT_TEST(the_least_recently_used_go_first)
{
    assert_true(store("old") && store("used"));
    AUTO_FREE char *const old = only_match("vdtrace/old-*");
    AUTO_FREE char *const used = only_match("vdtrace/used-*");
    assert_int_equal(truncate(old, CACHE_MAX_SIZE - 40), 0);
    assert_int_equal(utimensat(AT_FDCWD, old, (const struct timespec[]){{.tv_sec = 2}, {.tv_sec = 2}}, 0), 0);
    assert_int_equal(utimensat(AT_FDCWD, used, (const struct timespec[]){{.tv_sec = 1}, {.tv_sec = 1}}, 0), 0);
    assert_int_equal(mkfifo("vdtrace/not-ours", 0600), 0);

    assert_true(is_there("used") && store("new"));
    assert_int_not_equal(access(old, F_OK), 0);
    assert_true(is_there("used") && is_there("new"));
    assert_int_equal(access("vdtrace/not-ours", F_OK), 0);
}

UNIT_TEST(an_unusable_folder_is_only_a_miss)
{
    assert_int_equal(mkfifo("vdtrace", 0600), 0);
    assert_false(store("a"));
    assert_false(is_there("a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_tell_their_parts_apart),
        cmocka_unit_test_setup_teardown(a_truncated_entry_is_a_miss_and_is_replaced, enter_new_home, remove_home),
        cmocka_unit_test_setup_teardown(a_flipped_bit_anywhere_is_a_miss, enter_new_home, remove_home),
        cmocka_unit_test_setup_teardown(the_least_recently_used_go_first, enter_new_home, remove_home),
        cmocka_unit_test_setup_teardown(an_unusable_folder_is_only_a_miss, enter_new_home, remove_home),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
