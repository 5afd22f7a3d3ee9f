/* Workloads for resolving while recording. Each runs for an amount of CPU time, so that a loaded
 * machine changes nothing. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))
#define FOR_MS(ms) for (long end = cpu() + (ms) * 1000; cpu() < end;)

static long cpu(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

volatile long sink;
struct table { long first, slots[64]; };

SEPARATE void spin(struct table *table, long slot) {
    for (int i = 0; i < 20000; i++) __atomic_fetch_add(&table->slots[slot], 1, __ATOMIC_RELAXED);
}

SEPARATE void *work(void *ms) {
    struct table *table = calloc(1, sizeof *table);
    FOR_MS((long)ms) spin(table, 37 + (ms == 0));
    free(table);
    return 0;
}

SEPARATE void descend(int depth) {
    volatile char frame[100];
    frame[0] = 1;
    if (depth) descend(depth - 1); else work((void *)100);
    sink += frame[0];
}

/* The secret is on the stack, where a frame pointer's chain leads, and in registers: one of them
 * the base of a prefetch, and one the index of a real access. */
SEPARATE void keep_secret(void) {
    long secret[8] = {0};
    if (!fgets((char *)secret, sizeof secret, stdin)) return;
    secret[1] = secret[2] = secret[0];
    FOR_MS(60) {
#ifdef __x86_64__
        long turns = 100000;
        __asm__ volatile("push %%rbp; mov %2, %%rbp\n"
                         "1: prefetcht0 (%1); add (%3,%1), %%rax; dec %0; jnz 1b; pop %%rbp"
                         : "+r"(turns) : "r"(secret[0]), "r"(secret), "r"((long)&sink - secret[0])
                         : "rax", "memory");
#else
        for (int i = 0; i < 100000; i++) sink += ((volatile long *)secret)[i & 7];
#endif
    }
}

/* A loop that adds to its first argument as often as its second says. */
static const unsigned char ADDER[] = {
#ifdef __x86_64__
    0xf0, 0x48, 0xff, 0x07, 0x48, 0xff, 0xce, 0x75, 0xf7, 0xc3,
#else
    0x02, 0, 0x40, 0xf9, 0x42, 0x04, 0, 0x91, 0x02, 0, 0, 0xf9,
    0x21, 0x04, 0, 0xf1, 0x81, 0xff, 0xff, 0x54, 0xc0, 0x03, 0x5f, 0xd6,
#endif
};
long counted_by_generated_code;

/* It then lingers until its input ends, since the code is read from the running process. */
SEPARATE void generate(void) {
    char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, ADDER, sizeof ADDER);
    __builtin___clear_cache(code, code + sizeof ADDER);
    FOR_MS(100) ((void (*)(long *, long))code)(&counted_by_generated_code, 100000);
    getchar();
}

/* Children load and unload a library, and then exec, exit or are killed. */
SEPARATE void churn(char *self) {
    for (int i = 0; i < 12; i++) {
        if (!fork()) {
            FOR_MS(3) dlclose(dlopen("libm.so.6", RTLD_NOW));
            if (i % 3 == 0) execl(self, self, "brief", (char *)0);
            if (i % 3 == 1) raise(SIGKILL);
            _exit(0);
        }
        wait(0);
    }
}

int main(int count, char **words) {
    pthread_t thread;
    char *mode = words[count - 1];
    if (!strcmp(mode, "deep")) {
        pthread_create(&thread, 0, work, (void *)50);
        descend(50);
        pthread_join(thread, 0);
    }
    if (!strcmp(mode, "brief")) work((void *)15);
    if (!strcmp(mode, "shallow")) work((void *)400);
    if (!strcmp(mode, "secret")) keep_secret();
    if (!strcmp(mode, "generate")) generate();
    if (!strcmp(mode, "churn")) churn(words[0]);
    if (!strcmp(mode, "wait")) work((void *)50), getchar();
    if (!strcmp(mode, "deleted")) unlink(words[0]), work((void *)100);
    return 0;
}
