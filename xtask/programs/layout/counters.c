// Two threads count in neighbouring fields.
#include <pthread.h>
#include <stdio.h>
// layout: begin
struct Counters {
    _Atomic long received;
    _Atomic long sent;
    const char *name;
};
// layout: end
_Alignas(64) struct Counters counters;
enum { TIMES = 30000000 };
static void *receive(void *unused) {
    for (int i = 0; i < TIMES; i++) counters.received++;
    return unused;
}
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, receive, 0);
    for (int i = 0; i < TIMES; i++) counters.sent++;
    pthread_join(thread, 0);
    printf("%ld\n", counters.received + counters.sent);
}
