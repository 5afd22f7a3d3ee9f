/* Keeps a program running until its threads have really overlapped, however busy the machine is. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* Pins the calling thread to the first (0) or the second (1) of the CPUs that it may use. */
void take_cpu(int which);

/* False once both CPUs have run the program at once for this long. Call it every 100 us or so. */
int until_overlapped(int milliseconds);

/* False once the calling thread has run for this long, with or without company. */
int until_run(int milliseconds);

/* Runs each function on a thread of its own, one on each CPU, and waits for both. */
void run_pair(void (*first)(void *), void (*second)(void *), void *argument);

/* Arithmetic that touches no shared memory, at about a nanosecond or two a round. */
unsigned long compute(unsigned long seed, int rounds);

#ifdef __cplusplus
}
#endif
