#include "vmm/channel/input.h"

#include "base/alloc.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/unit/unit.h"
#include "vmm/vm/internal.h"

struct writer {
    struct span rest;
    uint64_t random;
    bool keeps_open;
};

static ptrdiff_t write_at_random(void *context, void *data, size_t size)
{
    struct writer *const writer = context;
    assert_false(writer->keeps_open && !writer->rest.size);
    const size_t wanted = 1 + random_next(&writer->random) % 5000;
    size = MIN(MIN(size, wanted), writer->rest.size);
    memcpy(data, writer->rest.data, size);
    writer->rest.data += size;
    writer->rest.size -= size;
    return (ptrdiff_t)size;
}

/* Returns the sizes of the pieces, as text. */
static char *cut(const struct text *stream, uint64_t seed)
{
    struct writer writer = {{(const uint8_t *)stream->data, stream->length}, seed, false};
    struct vm vm = {.hooks = {.context = &writer, .input = write_at_random}};
    AUTO_FREE struct channel_input *const input = must_calloc(1, sizeof *input);
    AUTO_FREE char *const piece = must_malloc(CHANNEL_DATA_SIZE);
    struct text sizes = {0};
    size_t done = 0;
    for (ptrdiff_t size; (size = channel_input_next(input, &vm, true, piece)) > 0; done += size) {
        assert_memory_equal(piece, stream->data + done, size);
        text_printf(&sizes, "%td ", size);
    }
    assert_int_equal(done, stream->length);
    return text_take(&sizes);
}

UNIT_TEST(pieces_do_not_depend_on_the_writer)
{
    AUTO_TEXT struct text stream = {0};
    text_repeat(&stream, 'x', CHANNEL_DATA_SIZE + 10);
    for (int line = 0; line < 50000; line++)
        text_printf(&stream, "\n%d", line);
    AUTO_FREE char *const first = cut(&stream, 0);
    for (uint64_t seed = 1; seed < 10; seed++) {
        AUTO_FREE char *const other = cut(&stream, seed);
        assert_string_equal(first, other);
    }
}

UNIT_TEST(a_line_does_not_wait_for_the_next)
{
    struct writer writer = {{(const uint8_t *)"ask\n", 4}, 0, true};
    struct vm vm = {.hooks = {.context = &writer, .input = write_at_random}};
    AUTO_FREE struct channel_input *const input = must_calloc(1, sizeof *input);
    AUTO_FREE char *const piece = must_malloc(CHANNEL_DATA_SIZE);
    assert_int_equal(channel_input_next(input, &vm, true, piece), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_do_not_depend_on_the_writer),
        cmocka_unit_test(a_line_does_not_wait_for_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
