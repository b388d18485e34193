"""Spends its time in hot, under middle."""


def hot(n):
    total = 0
    for i in range(n):
        total = (total * 31 + i % 7) & 0xFFFF
    return total


def middle(n):
    return hot(n) + 1


for _ in range(10):
    middle(50000)
