/* What takes more than an instruction's one nanosecond. docs/emulator.md gives the reasons. */
#pragma once

/* Each step of a repeated movs or stos also takes a nanosecond for this many bytes, as a power of two. */
#define COST_COPY_SHIFT 2
/* A repeated cmps, scas or lods takes this for each element. */
#define COST_ELEMENT 1
#define COST_PAUSE 50

/* With several vCPUs, one that an interrupt wakes from hlt starts after a time that the seed draws from this range. */
#define COST_WAKE_LEAST 200
#define COST_WAKE_MOST 1000
