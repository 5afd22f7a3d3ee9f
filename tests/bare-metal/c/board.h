/* What the C images share: a console, checks, the planted workload and the buffer. */

#include "hwtally.h"

/* A prime, so that samples do not keep step with the workload. */
#define PERIOD 4001

#define CHECK(condition) report(#condition, condition)

extern const char BUILD_ID_START[], BUILD_ID_END[], STACK_BOTTOM[], STACK_TOP[];
extern const hwtally_buffer buffer;

/* Each machine has these. */
void put_byte(char byte);
void enable_interrupts(void);
uint64_t now(void);
void run_checks(void);

void put_text(const char *text);
void report(const char *check, bool passed);
void set_up_buffer(hwtally_level level, uint64_t clock_hz);
void drain(void);
void planted_work(void);
