# The vector at 0xf00 branches here. It calls on_interrupt with the interrupted r1 and LR.
# Floating-point and vector instructions trap in the handler, so their registers need no saving.
.text
.set RED_ZONE, 512
.set FRAME, RED_ZONE + 256
interrupt:
    stdu 1, -FRAME(1)
    .irp r, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
    std \r, 96 + 8 * \r(1)
    .endr
    mflr 4
    mfctr 5
    mfxer 6
    mfcr 7
    .irp r, 4, 5, 6, 7
    std \r, 8 * \r(1)
    .endr
    addi 3, 1, FRAME
    lis 12, on_interrupt@ha
    addi 12, 12, on_interrupt@l
    mtctr 12
    bctrl
    .irp r, 4, 5, 6, 7
    ld \r, 8 * \r(1)
    .endr
    mtlr 4
    mtctr 5
    mtxer 6
    mtcr 7
    .irp r, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
    ld \r, 96 + 8 * \r(1)
    .endr
    addi 1, 1, FRAME
    rfid

# Installs that vector, has interrupts taken in little-endian mode, and sets MSR[EE].
.global enable_interrupts
enable_interrupts:
    lis 3, (interrupt + 0x48000002)@h   # ba interrupt
    ori 3, 3, (interrupt + 0x48000002)@l
    li 4, 0xf00
    stw 3, 0(4)
    dcbst 0, 4
    sync
    icbi 0, 4
    isync
    li 3, 0x31c                         # H_SET_MODE
    li 4, 1                             # little-endian
    li 5, 4                             # H_SET_MODE_RESOURCE_LE
    li 6, 0
    li 7, 0
    sc 1
    li 3, -1                            # The decrementer has no handler.
    clrldi 3, 3, 33
    mtdec 3
    mfmsr 3
    ori 3, 3, 0x8000
    mtmsrd 3, 1
    blr
