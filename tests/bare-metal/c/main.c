/* An image in C that uses the drivers through their header. It reports as the Rust images do. */

#include "board.h"

static uint32_t memory[8192];
const hwtally_buffer buffer = { memory, sizeof memory };

void put_text(const char *text)
{
    while (*text)
        put_byte(*text++);
}

void report(const char *check, bool passed)
{
    put_text(passed ? "@ok " : "@FAILED ");
    put_text(check);
    put_text("\r\n");
}

void set_up_buffer(hwtally_level level, uint64_t clock_hz)
{
    hwtally_setup setup = {
        .core = 0,
        .level = level,
        .clock_hz = clock_hz,
        .time = now(),
        .fingerprint = BUILD_ID_START,
        .fingerprint_size = BUILD_ID_END - BUILD_ID_START,
    };
    CHECK(hwtally_buffer_init(&buffer, &setup) == HWTALLY_OK);
}

static void put_line(void *prefix, const char *line)
{
    put_text(prefix);
    put_text(line);
    put_text("\r\n");
}

void drain(void)
{
    CHECK(hwtally_buffer_drain(&buffer, put_line, "@log ") == HWTALLY_OK);
}

/* Runs two instructions for each turn. */
#ifdef __aarch64__
#define SPIN(turns) __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc")
#else
#define SPIN(turns) __asm__ volatile("1: nop; bdnz 1b" : "+c"(turns))
#endif

__attribute__((noipa)) static void planted_hot(void)
{
    uint64_t turns = 150000;
    SPIN(turns);
}

__attribute__((noipa)) static void planted_warm(void)
{
    uint64_t turns = 50000;
    SPIN(turns);
}

/* Two million instructions, of which three quarters are in one function. */
void planted_work(void)
{
    for (int round = 0; round < 5; round++) {
        planted_hot();
        planted_warm();
    }
}

/* No emulator has the DDR monitor, so plain memory stands in for its registers. */
static void ddr_monitor(void)
{
    static volatile uint32_t registers[0x200 / 4];
    const int read_beats = 0xa8 / 4, write_beats = 0x78 / 4;
    hwtally_ddr ddr;
    uint64_t read, written;

    CHECK(hwtally_ddr_init(&ddr, 95, (void *)registers, NULL, 0, false) == HWTALLY_OK);
    hwtally_ddr_start(&ddr);
    hwtally_ddr_record(&ddr, &buffer, now());
    registers[read_beats] = 300;
    registers[write_beats] = 100;
    hwtally_ddr_stop(&ddr);
    hwtally_ddr_record(&ddr, &buffer, now());
    CHECK(hwtally_ddr_traffic(&ddr, &read, &written) == HWTALLY_OK && read == 9600 && written == 3200);
}

void main(void)
{
    run_checks();
    ddr_monitor();
    drain();
    put_text("@finished\r\n");
    for (;;)
        ;
}
