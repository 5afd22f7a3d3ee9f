/* Takes a page fault on each of 3,000 pages. */

#include <sys/mman.h>
#include <unistd.h>

enum { PAGES = 3000 };

int main(void)
{
	size_t page = sysconf(_SC_PAGESIZE);
	void *memory = mmap(0, PAGES * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return 1;
	/* Huge pages would take fewer faults. A kernel without them refuses this, harmlessly. */
	madvise(memory, PAGES * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < PAGES; i++)
		(void)((volatile char *)memory)[i * page];
	return 0;
}
