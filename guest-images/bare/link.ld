ENTRY(_start)

PHDRS {
    text PT_LOAD FLAGS(5);
    data PT_LOAD FLAGS(6);
    note PT_NOTE;
}

SECTIONS {
    . = 1M;
    .header : { *(.header) } :text
    .note : { *(.note.pvh) } :text :note
    .text : { *(.text .text.*) } :text
    .rodata : { *(.rodata .rodata.*) }
    .eh_frame : { *(.eh_frame) }
    . = ALIGN(4K);
    .data : { *(.data) } :data
    .bss : { *(.bss) }
    /DISCARD/ : { *(.note.gnu.*) }
}
