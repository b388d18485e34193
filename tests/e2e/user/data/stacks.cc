// Calls getppid from a callback of qsort and from a signal handler, and throws through a function.
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#define FUNCTION __attribute__((noipa))

namespace shop
{
struct Item {
    int price;
    const char *name;
    Item *next;
};

FUNCTION int check(const Item *item)
{
    if (item->price < 0)
        throw std::range_error(item->name);
    return item->price;
}

FUNCTION int total(const Item *item)
{
    return item ? check(item) + total(item->next) : 0;
}
} // namespace shop

extern "C" {
volatile int sink;

FUNCTION static int compare(const void *, const void *)
{
    return getppid() < 0;
}

FUNCTION static void sort(void)
{
    int pair[2] = {};
    qsort(pair, 2, sizeof *pair, compare);
}

FUNCTION static void on_signal(int)
{
    sink = getppid();
}
}

int main()
{
    sort();
    signal(SIGUSR1, on_signal);
    kill(getpid(), SIGUSR1);

    shop::Item bad = {-1, "refund", nullptr}, good = {5, "tea", nullptr};
    try {
        shop::total(&bad);
    } catch (const std::range_error &error) {
        std::printf("caught %s\n", error.what());
    }
    std::fflush(stdout);
    return shop::total(&good) != 5;
}
