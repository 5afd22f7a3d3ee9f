ENTRY(_start)

SECTIONS {
    . = LOAD_ADDRESS;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .data : { *(.data .data.* .got .toc) }
    /* QEMU's loader zeroes this. */
    .bss : ALIGN(16) { *(.bss .bss.*) . = ALIGN(16) + 256K; STACK_TOP = .; }
    /DISCARD/ : { *(.eh_frame* .ARM.exidx* .note*) }
}
