// Moves the image and applies its relocations, as U-Boot does, and then runs it there.
.set DISTANCE, 0x1234000

.macro address register, symbol
    adrp \register, \symbol
    add \register, \register, :lo12:\symbol
.endm

.section .text.start, "ax"
.global _start
_start:
    ldr x9, =DISTANCE
    adr x0, _start
    address x1, BSS_START
1:  ldr x2, [x0]
    str x2, [x0, x9]
    add x0, x0, 8
    cmp x0, x1
    b.lo 1b

    // Each is R_AARCH64_RELATIVE: a place, a type and a value.
    address x0, RELA_START
    address x1, RELA_END
2:  ldr x2, [x0]
    ldr x3, [x0, 16]
    add x3, x3, x9
    str x3, [x2, x9]
    add x0, x0, 24
    cmp x0, x1
    b.lo 2b

    ic iallu
    dsb sy
    isb
    adr x0, 3f
    add x0, x0, x9
    br x0

3:  address x0, STACK_TOP
    mov sp, x0
    mov x29, xzr
    adr x0, vectors
    msr VBAR_EL1, x0
    mrs x1, CurrentEL
    cmp x1, 3 << 2
    b.ne main
    msr VBAR_EL3, x0
    b main

.balign 0x800
vectors:
.irp handler, unexpected, unexpected, unexpected, unexpected, unexpected, interrupt, unexpected, unexpected
.balign 0x80
    b \handler
.endr
