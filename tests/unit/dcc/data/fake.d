/* The system library of the fake guest. */

inline int ANSWER = 42;

enum size { SMALL, LARGE };
enum { UNTAGGED = 3 };

typedef struct summary {
    int number;
    int weight;
    string label;
} summary_t;

/* This guest's struct node has no `number` and no `weight`. */
translator summary_t < struct node *N > {
    number = __has_member(struct node, number) ? N->number : N->value;
    weight = N->weight;
    label = N->name;
};
