/* PMUv3 and the AMU on QEMU's `virt` machine, at EL1 or EL3. */

#include "board.h"

#define UART_DATA (*(volatile uint32_t *)0x09000000)
#define GICC_IAR (*(volatile uint32_t *)0x0801000c)
#define GICC_EOIR (*(volatile uint32_t *)0x08010010)

#define READ(name) ({ uint64_t value; __asm__ volatile("mrs %0, " #name : "=r"(value)); value; })
#define WRITE(name, value) __asm__ volatile("msr " #name ", %0; isb" : : "r"((uint64_t)(value)))

static hwtally_pmu pmu;
static hwtally_pmu_counter sampler;

static unsigned exception_level(void)
{
    return READ(CurrentEL) >> 2;
}

void put_byte(char byte)
{
    UART_DATA = byte;
}

uint64_t now(void)
{
    return READ(CNTPCT_EL0);
}

void unexpected(void)
{
    put_text("@FAILED an unexpected exception\r\n@finished\r\n");
    for (;;)
        ;
}

void on_interrupt(uintptr_t x29, uintptr_t x30)
{
    uint32_t acknowledged = GICC_IAR;
    bool at_el3 = exception_level() == 3;
    uint64_t elr = at_el3 ? READ(ELR_EL3) : READ(ELR_EL1);
    uint64_t spsr = at_el3 ? READ(SPSR_EL3) : READ(SPSR_EL1);

    hwtally_interrupted interrupted = {
        .time = now(),
        .pc = elr,
        .level = hwtally_level_from_spsr(spsr),
        .frame_pointer = x29,
        .link = x30,
        .stack_low = STACK_BOTTOM,
        .stack_high = STACK_TOP,
    };
    hwtally_pmu_on_overflow(&sampler, &buffer, &interrupted);
    GICC_EOIR = acknowledged;
}

static void count_a_region(void)
{
    hwtally_pmu_request request = { .event = HWTALLY_PMU_INST_RETIRED };
    hwtally_count count = { .source = HWTALLY_SOURCE_PMUV3, .code = request.event };
    hwtally_pmu_counter counter;

    CHECK(hwtally_pmu_add(&pmu, &request, &counter) == HWTALLY_OK);
    hwtally_pmu_start(&pmu, &counter, 1);
    planted_work();
    hwtally_pmu_stop(&pmu, &counter, 1);
    count.unknown = hwtally_pmu_read(&pmu, &counter, &count.value) != HWTALLY_OK;
    hwtally_buffer_region(&buffer, now(), "planted", &count, 1);
    hwtally_pmu_remove(&pmu, &counter);
}

static hwtally_status sample(void)
{
    hwtally_pmu_request cycles = { .event = HWTALLY_PMU_CPU_CYCLES };
    hwtally_status status = hwtally_pmu_add_sampler(&pmu, &cycles, PERIOD, &sampler);

    if (status < 0)
        return status;
    enable_interrupts();
    hwtally_pmu_start(&pmu, &sampler, 1);
    planted_work();
    return hwtally_pmu_stop(&pmu, &sampler, 1);
}

void run_checks(void)
{
    const uint64_t cycle_counter = 1u << 31, pmcr_e = 1, mdcr_el3_spme = 1 << 17;
    hwtally_pmu_context owner;
    hwtally_amu amu;

    put_text(exception_level() == 3 ? "@machine C at EL3\r\n" : "@machine C at EL1\r\n");
    if (exception_level() == 3)
        WRITE(MDCR_EL3, mdcr_el3_spme);
    CHECK(hwtally_amu_init(&amu, exception_level(), true) == HWTALLY_ERROR_ABSENT);
    set_up_buffer(exception_level(), READ(CNTFRQ_EL0));

    /* Another world is counting cycles when this one is entered. */
    WRITE(PMCNTENSET_EL0, cycle_counter);
    WRITE(PMCR_EL0, pmcr_e);
    WRITE(PMCCNTR_EL0, 0);
    CHECK(hwtally_pmu_init(&pmu) == HWTALLY_OK);
    CHECK(hwtally_pmu_set_user_access(&pmu, 0) == HWTALLY_ERROR_NOT_OWNER);
    CHECK(hwtally_pmu_save(&pmu, &owner) == HWTALLY_OK);

    count_a_region();
    CHECK(sample() == HWTALLY_OK);

    CHECK(hwtally_pmu_restore(&pmu, &owner) == HWTALLY_OK);
    planted_work();
    uint64_t owners_cycles = READ(PMCCNTR_EL0);
    CHECK(owners_cycles > 2000000 && owners_cycles < 2020000);
}
