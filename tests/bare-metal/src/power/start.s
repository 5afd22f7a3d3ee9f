.section .text.start, "ax"
.global _start
_start:
    # The firmware enters in 32-bit big-endian mode, so these instructions are given as bytes.
    .byte 0x42, 0x9f, 0x00, 0x05  # bcl 20, 31, .+4
    .byte 0x7d, 0x48, 0x02, 0xa6  # mflr r10
    .byte 0x39, 0x4a, 0x00, 0x24  # addi r10, r10, 36: the instruction after the rfid
    .byte 0x7d, 0x5a, 0x03, 0xa6  # mtsrr0 r10
    .byte 0x39, 0x60, 0x00, 0x01  # li r11, 1
    .byte 0x79, 0x6b, 0xf8, 0x06  # sldi r11, r11, 63: MSR[SF]
    .byte 0x65, 0x6b, 0x02, 0x80  # oris r11, r11, 0x280: MSR[VEC, VSX]
    .byte 0x61, 0x6b, 0x30, 0x01  # ori r11, r11, 0x3001: MSR[FP, ME, LE]
    .byte 0x7d, 0x7b, 0x03, 0xa6  # mtsrr1 r11
    .byte 0x4c, 0x00, 0x00, 0x24  # rfid

    lis 1, (STACK_TOP - 64)@ha
    addi 1, 1, (STACK_TOP - 64)@l
    # A function's global entry point finds its table of contents from r12.
    lis 12, main@ha
    addi 12, 12, main@l
    mtctr 12
    bctr

# This target's `core` was built for unwinding and names its handler. Nothing here unwinds.
.global rust_eh_personality
rust_eh_personality:
    trap
