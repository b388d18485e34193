/* The queues between a guest and its consumer: deliveries, and the commands' output. */
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "dif/record.h"
#include "session/delivery.h"
#include "session/handover.h"

#define NO_BELL (-1)

static struct dif_batch *new_batch(void)
{
    return must_calloc(1, sizeof(struct dif_batch));
}

static struct dif_snapshot *new_snapshot(void)
{
    return must_calloc(1, sizeof(struct dif_snapshot));
}

UNIT_TEST(deliveries_leave_in_order_and_give_back_their_bytes)
{
    struct delivery_queue queue;
    struct stream_queue output = {0};
    delivery_queue_init(&queue);
    delivery_queue_add(&queue, NULL, NULL, &output);
    assert_null(delivery_queue_first(&queue));

    delivery_queue_add(&queue, NULL, new_batch(), NULL);
    const size_t before = queue.bytes;
    stream_queue_add(&output, STDOUT_FILENO, "text", 4);
    delivery_queue_add(&queue, NULL, NULL, &output);
    assert_int_equal(output.bytes, 0);
    assert_true(queue.bytes >= before + 4);

    for (uint64_t number = 0; number < 2; number++) {
        struct delivery *const delivery = delivery_queue_take(&queue);
        assert_int_equal(delivery->number, number);
        assert_int_equal(delivery->output.bytes, number * 4);
        assert_false(delivery_calls_system(delivery));
        delivery_free(delivery);
    }
    assert_int_equal(queue.bytes, 0);
}

UNIT_TEST(snapshots_can_be_taken_ahead_of_their_records)
{
    struct dif_snapshot *const snapshots[] = {new_snapshot(), new_snapshot()};
    struct delivery_queue queue;
    delivery_queue_init(&queue);
    delivery_queue_add(&queue, snapshots[0], NULL, NULL);
    delivery_queue_add(&queue, snapshots[1], new_batch(), NULL);
    for (size_t i = 0; i < ARRAY_LEN(snapshots); i++) {
        assert_ptr_equal(delivery_queue_take_snapshot(&queue), snapshots[i]);
        assert_int_equal(delivery_queue_first(&queue)->number, 1);
        dif_snapshot_free(snapshots[i]);
    }
    assert_null(delivery_queue_take_snapshot(&queue));
    assert_non_null(delivery_queue_first(&queue)->batch);
    delivery_queue_free(&queue);
}

UNIT_TEST(output_keeps_its_order_across_descriptors)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const int twin = dup(ends[1]);
    struct stream_queue queue = {0};
    struct error err;
    char got[8] = "";
    stream_queue_add(&queue, ends[1], "a", 1);
    stream_queue_add(&queue, twin, "b", 1);
    stream_queue_add(&queue, -1, "lost", 4);
    stream_queue_add(&queue, ends[1], "c", 1);
    assert_true(stream_queue_write(&queue, NO_BELL, NO_DEADLINE, &err));
    assert_int_equal(read(ends[0], got, sizeof got - 1), 3);
    assert_string_equal(got, "abc");
    stream_queue_free(&queue);
    close(ends[0]), close(ends[1]), close(twin);
}

UNIT_TEST(a_full_pipe_leaves_the_rest_and_a_closed_one_fails)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    const size_t room = fcntl(ends[1], F_GETPIPE_SZ);
    AUTO_FREE char *const zeroes = must_calloc(2, room);
    struct stream_queue queue = {0};
    struct error err;
    stream_queue_add(&queue, ends[1], zeroes, 2 * room);
    assert_true(stream_queue_write(&queue, NO_BELL, 0, &err));
    assert_int_equal(queue.bytes, room);

    signal(SIGPIPE, SIG_IGN);
    close(ends[0]);
    assert_false(stream_queue_write(&queue, NO_BELL, 0, &err));
    assert_int_equal(err.errnum, EPIPE);
    assert_int_equal(queue.bytes, 0);
    close(ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deliveries_leave_in_order_and_give_back_their_bytes),
        cmocka_unit_test(snapshots_can_be_taken_ahead_of_their_records),
        cmocka_unit_test(output_keeps_its_order_across_descriptors),
        cmocka_unit_test(a_full_pipe_leaves_the_rest_and_a_closed_one_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
