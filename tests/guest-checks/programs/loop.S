/* Runs exactly 2 * TURNS + 5 instructions. There is no C library to add to them. */

#define TURNS 100000000

	.text
	.global _start
#if defined(__aarch64__)
_start:
	movz x1, TURNS & 0xffff
	movk x1, TURNS >> 16, lsl 16
1:	subs x1, x1, 1
	b.ne 1b
	mov x0, 0
	mov x8, 93 /* exit */
	svc 0
#else
	.abiversion 2
_start:
	lis 4, TURNS >> 16
	ori 4, 4, TURNS & 0xffff
1:	addic. 4, 4, -1
	bne 1b
	li 3, 0
	li 0, 1 /* exit */
	sc
#endif
