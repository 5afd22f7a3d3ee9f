ENTRY(_start)

SECTIONS {
    . = LOAD_ADDRESS;
    .text : { TEXT_START = .; KEEP(*(.text.start)) *(.text .text.*) TEXT_END = .; }
    .rodata : { *(.rodata .rodata.*) }
    .note.gnu.build-id : { BUILD_ID_START = .; KEEP(*(.note.gnu.build-id)) BUILD_ID_END = .; }
    .rela.dyn : ALIGN(8) { RELA_START = .; *(.rela.*) RELA_END = .; }
    .data : ALIGN(4K) { *(.data .data.*) }
    .got : ALIGN(256) { *(.got .got.plt .toc) }
    /* QEMU's loader zeroes this. */
    .bss : ALIGN(16) {
        BSS_START = .;
        *(.bss .bss.*)
        STACK_BOTTOM = ALIGN(16);
        . = STACK_BOTTOM + 256K;
        STACK_TOP = .;
    }
    /DISCARD/ : { *(.eh_frame* .ARM.exidx* .note*) }
}
