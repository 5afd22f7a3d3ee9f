/* The program of the recordings in this folder. It has no C library, so that no name comes from
 * the machine that reads them. On x86-64:
 *
 *   gcc -O1 -g -fno-omit-frame-pointer -nostdlib -static -Wl,--build-id,-z,noseparate-code \
 *       -fdebug-prefix-map="$PWD"=. -o app app.c
 *   hwtally record -z -e cpu-clock:u -F 499 -g -o fp.data ./app
 *   hwtally record -z -e cpu-clock:u -F 499 --call-graph dwarf,256 -o dwarf.data ./app
 *   hwtally c2c record -z -o inferred.data ./app
 */

#define OUT_OF_LINE __attribute__((noipa))

struct { long received, sent; } __attribute__((aligned(64))) stats;
static long table[512] __attribute__((aligned(64)));
static char stack[4096] __attribute__((aligned(16)));

static inline unsigned long mix(unsigned long state) {
    return (state ^ state >> 7) * 31 + table[state % 512];
}

OUT_OF_LINE static unsigned long hash(unsigned long state, long rounds) {
    while (rounds--)
        state = mix(state);
    return state;
}

OUT_OF_LINE static unsigned long walk(int depth) {
    return depth ? walk(depth - 1) + hash(depth, 2000000) : 0;
}

OUT_OF_LINE static void receive(void) {
    for (long turn = 0; turn < 6000000; turn++)
        __atomic_fetch_add(&stats.received, 1, __ATOMIC_RELAXED);
}

OUT_OF_LINE static void send(void) {
    for (;;)
        __atomic_fetch_add(&stats.sent, 1, __ATOMIC_RELAXED);
}

OUT_OF_LINE int main(void) {
    enum { CLONE = 56, AS_THREAD = 0x10f00 };
    long call = CLONE;
    walk(3);
    __asm__ volatile("syscall; test %%rax, %%rax; jnz 1f; xor %%ebp, %%ebp; call *%%rbx; 1:"
                     : "+a"(call)
                     : "D"(AS_THREAD), "S"(stack + sizeof stack), "b"(send)
                     : "rcx", "r11", "memory");
    receive();
    return 0;
}

__asm__(".globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined rip;"
        "xor %ebp, %ebp; call main; mov %eax, %edi; mov $231, %eax; syscall;"
        ".cfi_endproc; .size _start, . - _start");
