// Everyday JavaScript: objects, calls, maps, strings, sorting, regular expressions and JSON.
class Tree {
    constructor(word) {
        Object.assign(this, { word, count: 1, left: null, right: null });
    }

    add(word) {
        if (word === this.word) this.count++;
        else if (word < this.word) this.left = this.left ? this.left.add(word) : new Tree(word);
        else this.right = this.right ? this.right.add(word) : new Tree(word);
        return this;
    }

    *[Symbol.iterator]() {
        yield* this.left ?? [];
        yield [this.word, this.count];
        yield* this.right ?? [];
    }
}

function* words(count) {
    for (let state = 1; count--; ) {
        state = (state * 48271) % 2147483647;
        yield `w${(state % 20011).toString(16)}`;
    }
}

const text = [...words(500000)].join(' ');
const tree = new Tree('w8');
for (const [found] of text.matchAll(/w[0-9a-f]+/g)) tree.add(found);
const counts = Object.entries(JSON.parse(JSON.stringify(Object.fromEntries(tree))));
console.log(String(counts.length), counts.sort((a, b) => b[1] - a[1] || (a[0] < b[0] ? -1 : 1)).slice(0, 2).join(' '));
