/* Classes that C++ passes in registers, and those that it passes by their address. */
#define CALLED __attribute__((weak, noinline))

struct plain {
    long n;
    plain(long from) : n(from)
    {
    }
    plain(const plain &) = default;
    ~plain() = default;
};

struct destroyed {
    long n;
    ~destroyed()
    {
        __asm__ volatile("");
    }
};

template <typename T> struct copied {
    T n;
    copied(T from) : n(from)
    {
    }
    copied(const copied &other) : n(other.n)
    {
    }
};

struct moved {
    long n;
    moved(long from) : n(from)
    {
    }
    moved(const moved &) = delete;
    moved(moved &&) = default;
};

struct holder {
    destroyed inner;
};

struct derived : plain {
    double weight;
};

struct empty {
};

struct shop {
    long stock;
    holder order(empty, long shop::*, long (shop::*)(), long count);
};

CALLED holder shop::order(empty, long shop::*, long (shop::*)(), long count)
{
    return {{stock + count}};
}

CALLED destroyed classes(plain, destroyed, copied<int>, moved, holder, derived, long last)
{
    return {last + 1};
}

template <typename... T> CALLED long pack(T... values)
{
    (([](T value) { __asm__ volatile("" : : "m"(value)); }(values)), ...);
    return 0;
}

int main()
{
    classes(1, {2}, 3, 4, {{5}}, {6, 6.5}, 7);
    shop{10}.order({}, &shop::stock, nullptr, 20);
    return pack(1.5, 40);
}
