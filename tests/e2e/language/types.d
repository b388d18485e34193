/*
 * engines: emu
 * flags: -q
 */
typedef enum colour { RED, GREEN = 5, BLUE } colour_t;
struct point { short x, y; };
union word { uint32_t whole; uint8_t bytes[4]; };
struct flags { unsigned low : 3; int middle : 5; unsigned high : 24; };
struct visit { string who; int times; struct point at; };
typedef struct summary { int total; string label; } summary_t;

struct visit visits[int];
union word w;
struct flags f;
int row[4];
inline int SIZE = 3 * sizeof (int);
inline int twice[int n] = n * 2;

translator summary_t < struct point *P > {
	total = P->x + P->y;
	label = P->x > P->y ? "wide" : "tall";
};

BEGIN
{
	printf("%d %d %d %d\n", RED, BLUE, SIZE, twice[21]);
	printf("%d %d %d\n", sizeof (struct flags), offsetof(struct point, y), sizeof (row));
	w.whole = 0x04030201;
	printf("%d %d\n", w.bytes[0], w.bytes[3]);
	f.low = 9;
	f.middle = -3;
	printf("%d %d %d\n", f.low, f.middle, f.high);
	row[2] = 7;
	printf("%d %d\n", *(row + 2), &row[3] - &row[1]);

	visits[4].who = "ann";
	visits[4].times++;
	visits[4].at.y = -2;
	visits[5] = visits[4];
	visits[5].who = "bob";
	printf("%s %s %d %d\n", visits[4].who, visits[5].who, visits[5].times, visits[5].at.y);

	this->p = (struct point *)alloca(sizeof (struct point));
	this->p->x = 3;
	this->p->y = 4;
	printf("%d %s\n", xlate <summary_t> (this->p).total, xlate <summary_t *> (this->p)->label);
	print(*this->p);
	print((colour_t)5);

	if (this->p->x == 3) {
		if (this->p->y == 3)
			printf("\nsquare\n");
		else
			printf("\noblong\n");
	} else {
		printf("\nother\n");
	}
	printf("%d %d\n", 1 ^^ 1, "abc" < "abd");
	exit(0);
}
