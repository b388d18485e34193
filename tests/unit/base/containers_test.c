#include "tests/unit/unit.h"

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"
#include "base/random.h"
#include "base/text.h"
#include "base/vec.h"

UNIT_TEST(map_agrees_with_an_array)
{
    enum {
        KEYS = 500
    };
    static char values[KEYS];
    bool present[KEYS] = {0};
    struct map map = {0};
    uint64_t seed = 1;
    for (int step = 0; step < 100000; step++) {
        const uint64_t key = random_next(&seed) % KEYS;
        const void *expected = present[key] ? &values[key] : NULL;
        assert_ptr_equal(map_get(&map, key << 12), expected);
        present[key] = random_next(&seed) & 1;
        if (present[key])
            map_put(&map, key << 12, &values[key]);
        else
            assert_ptr_equal(map_remove(&map, key << 12), expected);
    }
    size_t visited = 0;
    MAP_FOREACH (entry, &map)
        visited += present[entry->key >> 12];
    assert_int_equal(visited, map.count);
    map_free(&map);
}

UNIT_TEST(map_finds_names_by_content)
{
    struct arena arena = {0};
    struct map map = {0};
    for (int i = 0; i < 5000; i++) {
        char *name = arena_printf(&arena, "name%d", i);
        map_put_name(&map, name, name);
    }
    assert_string_equal(map_remove_name(&map, "name4321"), "name4321");
    assert_null(map_get_name(&map, "name4321"));
    assert_string_equal(map_get_name(&map, "name17"), "name17");
    map_free(&map);
    arena_free(&arena);
}

UNIT_TEST(vec_keeps_its_items_as_it_grows)
{
    VEC(int) numbers = {0};
    for (int i = 1; i <= 100; i++)
        VEC_PUSH(&numbers, i);
    int sum = 0;
    VEC_FOREACH (number, &numbers)
        sum += *number;
    assert_int_equal(sum, 5050);
    VEC_FREE(&numbers);
}

UNIT_TEST(text_formats_past_its_capacity)
{
    AUTO_TEXT struct text text = {0};
    assert_string_equal(text_string(&text), "");
    text_printf(&text, "a%500d", 7);
    assert_int_equal(text.length, 501);
    assert_string_equal(text.data + 499, " 7");
    text_truncate(&text, 1);
    text_repeat(&text, '@', 2);
    assert_string_equal(text.data, "a@@");
}

UNIT_TEST(error_gains_context_in_front)
{
    struct error err;
    assert_false(error_set(&err, "bad magic %d", 7));
    error_prefix(&err, "cannot read %s", "x");
    assert_string_equal(err.message, "cannot read x: bad magic 7");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),        cmocka_unit_test(map_finds_names_by_content),
        cmocka_unit_test(vec_keeps_its_items_as_it_grows), cmocka_unit_test(text_formats_past_its_capacity),
        cmocka_unit_test(error_gains_context_in_front),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
