/* Keeps its argument, reversed, on the stack while it computes. The command line is recorded, and
 * the reversed word is nowhere but in the program's memory. */

#include <string.h>

int main(int count, char **words)
{
	volatile char secret[64] = { 0 };
	const char *word = words[count - 1];
	size_t length = strnlen(word, sizeof secret);
	for (size_t at = 0; at < length; at++)
		secret[at] = word[length - 1 - at];
	volatile long sum = 0;
	for (long turn = 0; turn < 10000000; turn++)
		sum += secret[turn & 7];
	return 0;
}
