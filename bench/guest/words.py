"""Everyday Python: objects, calls, dictionaries, strings, sorting, regular expressions and JSON."""
import json
import re


class Tree:
    def __init__(self, word):
        self.word, self.count, self.left, self.right = word, 1, None, None

    def add(self, word):
        if word == self.word:
            self.count += 1
        elif word < self.word:
            self.left = self.left.add(word) if self.left else Tree(word)
        else:
            self.right = self.right.add(word) if self.right else Tree(word)
        return self

    def __iter__(self):
        yield from self.left or ()
        yield self.word, self.count
        yield from self.right or ()


def words(count):
    state = 1
    for _ in range(count):
        state = state * 48271 % 2147483647
        yield f"w{state % 20011:x}"


text = " ".join(words(150000))
tree = Tree("w8")
for found in re.findall(r"w[0-9a-f]+", text):
    tree.add(found)
counts = json.loads(json.dumps(dict(tree)))
print(len(counts), sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:2])
