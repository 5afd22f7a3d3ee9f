// waits MICROSECONDS ROUNDS: one thread waits in four ways in turn, each for about that long, and
// writes to standard error how long each function waited by its own clock. It fails if a wait is
// interrupted.
//
// waits switch LOOPS ROUNDS: two threads hand a byte back and forth, with so many loops of work at
// each turn. It writes how long that took.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define TIMED(sum, call, expected)                                                                 \
    long start = now();                                                                            \
    if ((call) != (expected))                                                                      \
        abort();                                                                                   \
    sum += now() - start

struct Pool {
    long uses;
    pthread_mutex_t guard;
};

static long length, rounds, napped, replied, queued, polled;
static int orders[2], replies[2];
static char byte;

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void put(int pipe[2]) {
    if (write(pipe[1], "", 1) != 1)
        abort();
}

static void get(int pipe[2]) {
    char got;
    if (read(pipe[0], &got, 1) != 1)
        abort();
}

APART void nap(void) { TIMED(napped, usleep(length), 0); }

APART void await_reply(void) { TIMED(replied, read(replies[0], &byte, 1), 1); }

APART void enter(struct Pool *pool) { TIMED(queued, pthread_mutex_lock(&pool->guard), 0); }

APART void await_event(int epoll) {
    struct epoll_event event;
    TIMED(polled, epoll_wait(epoll, &event, 1, (length + 999) / 1000), 0);
}

APART void hold(struct Pool *pool) {
    pthread_mutex_lock(&pool->guard);
    put(replies);
    usleep(length);
    pool->uses++;
    pthread_mutex_unlock(&pool->guard);
}

static void *serve(void *pool) {
    for (long round = 0; round < rounds; round++) {
        get(orders);
        usleep(length);
        hold(pool);
    }
    return 0;
}

static void *take_turns(void *is_first) {
    for (long round = 0; round < rounds; round++) {
        get(is_first ? replies : orders);
        unsigned long value = 1;
        for (long loop = 0; loop < length; loop++) {
            value = value * 6364136223846793005 + 1;
            __asm__ volatile("" : "+r"(value));
        }
        put(is_first ? orders : replies);
    }
    return 0;
}

int main(int count, char **words) {
    if (count < 3 || pipe(orders) || pipe(replies))
        return 2;
    length = atol(words[count - 2]);
    rounds = atol(words[count - 1]);
    pthread_t other;
    if (!strcmp(words[1], "switch")) {
        long start = now();
        put(replies);
        pthread_create(&other, 0, take_turns, 0);
        take_turns(&other);
        pthread_join(other, 0);
        fprintf(stderr, "elapsed %ld\n", now() - start);
        return 0;
    }
    struct Pool *pool = calloc(1, sizeof *pool);
    int epoll = epoll_create1(0);
    pthread_create(&other, 0, serve, pool);
    for (long round = 0; round < rounds; round++) {
        nap();
        put(orders);
        await_reply();
        enter(pool);
        pthread_mutex_unlock(&pool->guard);
        await_event(epoll);
    }
    pthread_join(other, 0);
    fprintf(stderr, "nap %ld\nawait_reply %ld\nenter %ld\nawait_event %ld\n", napped, replied,
            queued, polled);
}
