#define _GNU_SOURCE
#include "harness.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { MILLISECOND = 1000000, RENDEZVOUS = 10 * MILLISECOND, PATIENCE_SECONDS = 120, NEVER_OVERLAPPED = 77 };

/* Shared, so that forked processes keep time together too. */
static struct board {
    _Alignas(128) atomic_long last_seen;
    atomic_long overlap;
} *boards;
static cpu_set_t allowed;
static long started;
static _Thread_local int own_cpu;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

/* Running alone is wasted. Threads that wake at the same moment tend to run at once. */
static void sleep_until(long time)
{
    struct timespec until = { time / (1000 * MILLISECOND), time % (1000 * MILLISECOND) };
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

__attribute__((constructor)) static void start(void)
{
    boards = mmap(NULL, 2 * sizeof *boards, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sched_getaffinity(0, sizeof allowed, &allowed);
    started = now(CLOCK_MONOTONIC);
}

void take_cpu(int which)
{
    own_cpu = which;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && which-- == 0) {
            cpu_set_t only;
            CPU_ZERO(&only);
            CPU_SET(cpu, &only);
            sched_setaffinity(0, sizeof only, &only);
        }
    }
}

int until_overlapped(int milliseconds)
{
    static _Thread_local long previous, running_since, published;
    long time = now(CLOCK_MONOTONIC);
    if (time - previous > MILLISECOND)
        running_since = published = time;
    previous = time;
    /* Seldom, so that the harness's own sharing stays out of sight. */
    if (time - published < MILLISECOND / 4)
        return 1;
    struct board *own = &boards[own_cpu], *other = &boards[!own_cpu];
    int settled = time - running_since > MILLISECOND;
    int alone = time - other->last_seen > MILLISECOND / 2;
    if (settled && !alone)
        own->overlap += time - published;
    own->last_seen = published = time;
    if (settled && alone)
        sleep_until((time / RENDEZVOUS + 1) * RENDEZVOUS);
    if (time - started > PATIENCE_SECONDS * 1000L * MILLISECOND)
        _exit(NEVER_OVERLAPPED);
    return own->overlap + other->overlap < 2L * milliseconds * MILLISECOND;
}

int until_run(int milliseconds)
{
    return now(CLOCK_THREAD_CPUTIME_ID) < (long)milliseconds * MILLISECOND;
}

struct job {
    void (*work)(void *);
    void *argument;
    int cpu;
};

static void *run_job(void *untyped)
{
    struct job *job = untyped;
    take_cpu(job->cpu);
    job->work(job->argument);
    return NULL;
}

void run_pair(void (*first)(void *), void (*second)(void *), void *argument)
{
    struct job jobs[2] = { { first, argument, 0 }, { second, argument, 1 } };
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        if (pthread_create(&threads[i], NULL, run_job, &jobs[i]))
            abort();
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
}

unsigned long compute(unsigned long seed, int rounds)
{
    while (rounds--)
        seed = seed * 6364136223846793005UL + (seed >> 29) + 1;
    return seed;
}
