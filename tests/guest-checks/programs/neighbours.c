/* One thread counts in a node while another follows the node's link to itself. The load of the
 * link overwrites its own address. */

#include <pthread.h>
#include <time.h>

static _Alignas(64) struct node {
	struct node *volatile next;
	volatile long hits;
} node = { &node, 0 };

/* Emulators differ widely in speed, so the work is measured in CPU time. */
static int has_time_left(void)
{
	struct timespec used;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return used.tv_sec == 0 && used.tv_nsec < 300000000;
}

static void *count(void *unused)
{
	while (has_time_left())
		for (int i = 0; i < 20000; i++)
			node.hits++;
	return unused;
}

int main(void)
{
	pthread_t counter;
	struct node *at = node.next;
	if (pthread_create(&counter, 0, count, 0))
		return 1;
	while (has_time_left())
		for (int i = 0; i < 20000; i++)
			at = at->next;
	return pthread_join(counter, 0) || at != &node;
}
