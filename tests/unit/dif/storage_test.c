/* The hash table of variables and aggregations, and the account of maxmem. */
#include "base/alloc.h"
#include "base/random.h"
#include "dif/budget.h"
#include "dif/table.h"
#include "tests/unit/unit.h"

#define KEYS 500

UNIT_TEST(a_table_agrees_with_an_array)
{
    struct dif_table table = {0};
    bool present[KEYS] = {0};
    size_t count = 0;
    uint64_t random = random_start(1, RANDOM_SCRIPT);
    for (int step = 0; step < 100 * KEYS; step++) {
        const uint64_t words[] = {random_next(&random) % KEYS, 0};
        const struct dif_key key = dif_key_of(words, 1 + words[0] % 2);
        struct dif_entry *entry = dif_table_find(&table, key);
        assert_int_equal(entry != NULL, present[words[0]]);
        if (entry)
            dif_table_remove(&table, entry);
        else
            dif_table_insert(&table, key.hash, dif_entry_create(key, 1));
        present[words[0]] = !entry;
        count = entry ? count - 1 : count + 1;
        free(entry);
        assert_int_equal(table.count, count);
    }
    DIF_TABLE_FOREACH (slot, &table)
        count -= present[slot->entry->data[0]];
    assert_int_equal(count, 0);
    dif_table_free(&table);
}

UNIT_TEST(records_still_fit_when_variables_do_not)
{
    struct dif_budget budget = {.limit = 16 * KIB};
    assert_true(dif_budget_take(&budget, DIF_SHARE_LASTING, 14 * KIB));
    assert_false(budget.exhausted);
    assert_false(dif_budget_take(&budget, DIF_SHARE_LASTING, 1));
    assert_true(dif_budget_take(&budget, DIF_SHARE_RECORDS, 2 * KIB));
    assert_true(budget.exhausted);
    assert_false(dif_budget_take(&budget, DIF_SHARE_RECORDS, 1));
    assert_true(dif_budget_take(&budget, DIF_SHARE_ENDING, KIB));
    assert_int_equal(budget.used, 17 * KIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_table_agrees_with_an_array),
        cmocka_unit_test(records_still_fit_when_variables_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
