// The IRQ vectors branch here. It calls on_interrupt with the interrupted x29 and x30.
.text
.global interrupt
interrupt:
    stp x29, x30, [sp, -176]!
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    stp x8, x9, [sp, 80]
    stp x10, x11, [sp, 96]
    stp x12, x13, [sp, 112]
    stp x14, x15, [sp, 128]
    stp x16, x17, [sp, 144]
    str x18, [sp, 160]
    mov x0, x29
    mov x1, x30
    bl on_interrupt
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp x8, x9, [sp, 80]
    ldp x10, x11, [sp, 96]
    ldp x12, x13, [sp, 112]
    ldp x14, x15, [sp, 128]
    ldp x16, x17, [sp, 144]
    ldr x18, [sp, 160]
    ldp x29, x30, [sp], 176
    eret

// Sends the PMU's interrupt from `virt`'s GICv2 to this exception level, and unmasks it.
.global enable_interrupts
enable_interrupts:
    mov x0, 0x08000000
    mov w1, 1 << 23
    str w1, [x0, 0x100]         // GICD_ISENABLER0
    mov w1, 1
    str w1, [x0]                // GICD_CTLR
    add x0, x0, 0x10000
    mov w2, 0xff
    str w2, [x0, 4]             // GICC_PMR
    str w1, [x0]                // GICC_CTLR
    mrs x1, CurrentEL
    cmp x1, 2 << 2
    b.lo 2f
    b.hi 1f
    mrs x0, HCR_EL2
    orr x0, x0, 1 << 4          // IMO
    msr HCR_EL2, x0
    b 2f
1:  mrs x0, SCR_EL3
    orr x0, x0, 1 << 1          // IRQ
    msr SCR_EL3, x0
2:  isb
    msr DAIFClr, 2
    ret
