/* Spends three quarters of its time under `heavy` and one quarter under `light`, all of it in
 * `spin`: only a right call stack can tell the two apart.
 *
 * Each function uses a global variable. On POWER that gives it a local entry point, past the
 * instructions that find the table of contents, and calls within the program go there. */

#define SEPARATE __attribute__((noipa))

enum { ROUNDS = 7, QUARTER = 1000003 };

static volatile unsigned long sink;

SEPARATE void spin(unsigned long turns)
{
#ifdef LEAF
	/* With no frame, only the link register holds the caller. */
	while (turns-- > 0)
		sink++;
#else
	/* A local in memory makes the compiler give this leaf a stack frame. */
	volatile unsigned long left = turns;
	while (left > 0)
		left--;
	sink++;
#endif
}

SEPARATE void heavy(void)
{
	spin(3 * QUARTER);
	sink++;
}

SEPARATE void light(void)
{
	spin(QUARTER);
	sink++;
}

SEPARATE void both(void)
{
	heavy();
	light();
	sink++;
}

int main(void)
{
	for (int round = 0; round < ROUNDS; round++)
		both();
	return 0;
}
