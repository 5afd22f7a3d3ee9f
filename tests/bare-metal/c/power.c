/* The POWER driver on QEMU's `pseries` machine, with floating point and vectors turned off. */

#include "board.h"

#define MFSPR(number) ({ uint64_t value; __asm__ volatile("mfspr %0, " #number : "=r"(value)); value; })

static hwtally_power power;
/* It is not registered: only the byte that the driver sets is looked at. */
static volatile uint8_t vpa[640];

void put_byte(char byte)
{
    register uint64_t call __asm__("r3") = 0x58; /* H_PUT_TERM_CHAR */
    register uint64_t terminal __asm__("r4") = 0;
    register uint64_t length __asm__("r5") = 1;
    register uint64_t bytes __asm__("r6") = (uint64_t)byte << 56;

    __asm__ volatile("sc 1" : "+r"(call), "+r"(terminal), "+r"(length), "+r"(bytes));
}

uint64_t now(void)
{
    return MFSPR(268);
}

void on_interrupt(uintptr_t r1, uintptr_t lr)
{
    hwtally_interrupted interrupted = {
        .time = now(),
        .pc = MFSPR(26),
        .level = hwtally_level_from_srr1(MFSPR(27)),
        .frame_pointer = r1,
        .link = lr,
        .stack_low = STACK_BOTTOM,
        .stack_high = STACK_TOP,
    };
    hwtally_power_on_alert(&power, &buffer, &interrupted);
}

void run_checks(void)
{
    const uint64_t msr_fp_vec_vsx = 0x2802000;
    const int pmcs_in_use = 0xbb;
    hwtally_power_event instructions = { .code = HWTALLY_POWER_INSTRUCTIONS };
    hwtally_power_event cycles = { .code = HWTALLY_POWER_CYCLES, .period = PERIOD };
    hwtally_count count = { .source = HWTALLY_SOURCE_POWER, .code = instructions.code };
    uint64_t msr;

    __asm__ volatile("mfmsr %0; andc %0, %0, %1; mtmsrd %0" : "=&r"(msr) : "r"(msr_fp_vec_vsx));
    put_text("@machine C on POWER\r\n");
    set_up_buffer(HWTALLY_LEVEL_PRIVILEGED, 512000000);

    CHECK(hwtally_power_init(&power, &instructions, 1, (void *)vpa) == HWTALLY_OK);
    CHECK(vpa[pmcs_in_use] == 1);
    hwtally_power_start(&power);
    planted_work();
    hwtally_power_stop(&power);
    hwtally_power_read(&power, &count.value, 1);
    hwtally_buffer_region(&buffer, now(), "planted", &count, 1);
    CHECK(hwtally_power_release(&power) == HWTALLY_OK && vpa[pmcs_in_use] == 0);

    CHECK(hwtally_power_init(&power, &cycles, 1, NULL) == HWTALLY_OK);
    enable_interrupts();
    hwtally_power_start(&power);
    planted_work();
    CHECK(hwtally_power_release(&power) == HWTALLY_OK);
}
