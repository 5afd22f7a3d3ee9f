// TPIDR_EL0 holds the image's own CurrentEL during a visit to a lower level, and 0 otherwise.
.set AT_EL2, 2 << 2
.set AT_EL3, 3 << 2
.set HCR_EL1_IS_AARCH64, 1 << 31

.section .text.start, "ax"
.global _start
_start:
    ldr x0, =STACK_TOP
    mov sp, x0
    msr TPIDR_EL0, xzr
    adr x0, vectors_el1
    msr VBAR_EL1, x0
    mrs x1, CurrentEL
    cmp x1, AT_EL2
    b.lo 1f
    adr x0, vectors_el2
    msr VBAR_EL2, x0
    mov x0, HCR_EL1_IS_AARCH64
    msr HCR_EL2, x0
    b.eq 1f
    adr x0, vectors_el3
    msr VBAR_EL3, x0
1:  isb
    b main

.macro descend el
    msr ELR_EL\el, x1
    msr SPSR_EL\el, x2
    eret
.endm

.global visit
visit:
    mov x10, xzr
    mrs x9, CurrentEL
    msr TPIDR_EL0, x9
    cmp x9, AT_EL2
    b.hi 3f
    b.eq 2f
    descend 1
2:  descend 2
3:  descend 3

.global spin_below
spin_below:
    subs x0, x0, 1
    b.ne spin_below
    svc 0

.global read_cycles_below
read_cycles_below:
    mrs x0, PMCCNTR_EL0
    svc 0

// Every exception but an IRQ during a visit is passed up to the image's level, which returns from `visit`.
.macro vectors el
.balign 0x800
vectors_el\el:
.rept 4
.irp is_irq, 0, 1, 0, 0
.balign 0x80
.if \is_irq
    b interrupt
.else
    mrs x0, ESR_EL\el
    mrs x1, ELR_EL\el
    b climb
.endif
.endr
.endr
.endm
vectors 1
vectors 2
vectors 3

climb:
    mrs x9, TPIDR_EL0
    cbz x9, {exception}
    cmp x10, 0
    csel x10, x0, x10, eq
    mrs x11, CurrentEL
    cmp x11, x9
    b.eq 2f
    cmp x9, AT_EL3
    b.eq 1f
    hvc 0
1:  smc 0
2:  msr TPIDR_EL0, xzr
    mov x0, x10
    ret
