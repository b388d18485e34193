/* Valid as C and as C++. It prints where the compiler has put each member: STRUCT MEMBER FIRST-BIT BITS. */
#include <stdio.h>
#include <string.h>

struct node {
    char tag;
    struct node *next;
    union {
        long number;
        struct {
            short low, high;
        };
    };
    unsigned first : 3, second : 11;
    unsigned long wide : 41;
    int matrix[2][3];
    struct {
        char pad[3];
        double weight;
    } inner;
    int (*visit)(const struct node *, ...);
};

struct __attribute__((packed)) tight {
    char tag;
    long value;
};

enum colour {
    RED = -2,
    GREEN = 7
} colour;
enum huge {
    HUGE_BIT = 1UL << 40
} huge;

#ifdef __cplusplus
namespace inside
{
class derived : public tight, public node
{
  public:
    static int count;
    long own;
    virtual void method()
    {
    }
};
} // namespace inside
using inside::derived;
#endif

static void show(const char *type, const char *member, const void *before, const void *after, size_t size)
{
    size_t first = 0, count = 0;
    for (size_t bit = 8 * size; bit-- > 0;)
        if ((((const char *)before)[bit / 8] ^ ((const char *)after)[bit / 8]) >> bit % 8 & 1)
            first = bit, count++;
    printf("%s %s %zu %zu\n", type, member, first, count);
}

#define SHOW(type, member, fill)                                                                                       \
    do {                                                                                                               \
        static struct type before, after;                                                                              \
        fill;                                                                                                          \
        show(#type, #member, &before, &after, sizeof after);                                                           \
    } while (0)
#define MEMBER(type, member) SHOW(type, member, memset(&after.member, 0xff, sizeof after.member))
#define BITS(type, member) SHOW(type, member, after.member--)

static inline __attribute__((always_inline)) void folded(int argc)
{
    if (argc > 1)
        puts("unused");
}

int main(int argc, char **argv)
{
    folded(argc);
    MEMBER(node, next);
    MEMBER(node, high);
    MEMBER(node, matrix);
    MEMBER(node, inner.weight);
    MEMBER(node, visit);
    BITS(node, first);
    BITS(node, second);
    BITS(node, wide);
    MEMBER(tight, value);
#ifdef __cplusplus
    MEMBER(derived, own);
    MEMBER(derived, value);
    MEMBER(derived, high);
#endif
    folded(!argv);
    return 0;
}
