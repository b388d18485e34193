/* From a loader's 32-bit protected mode to bare_start in 64-bit mode, with the first 4G mapped one to one. */
#define CODE_SELECTOR 8
#define DATA_SELECTOR 16
#define PRESENT_WRITABLE 0x03
#define LARGE_PAGE 0x80

#if defined(PVH)
    .section .note.pvh, "a", @note
    .balign 4
    .long 4, 4, 18 /* the sizes of the name and the value; XEN_ELFNOTE_PHYS32_ENTRY */
    .asciz "Xen"
    .long _start
#elif defined(MULTIBOOT)
    .section .header, "a"
    .balign 4
    .long 0x1badb002, 2, -(0x1badb002 + 2) /* asks for the memory map */
#elif defined(MULTIBOOT2)
    .section .header, "a"
    .balign 8
    .long 0xe85250d6, 0, 24, -(0xe85250d6 + 24)
    .long 0, 8 /* the last tag */
#endif

    .text
    .code32
    .globl _start
_start:
    mov %eax, %edi
    mov %ebx, %esi
    mov $top_table, %eax
    mov %eax, %cr3
    mov $0x20, %eax /* PAE */
    mov %eax, %cr4
    mov $0xc0000080, %ecx /* EFER */
    rdmsr
    or $0x100, %eax /* LME */
    wrmsr
    mov %cr0, %eax
    or $0x80000000, %eax /* PG */
    mov %eax, %cr0
    lgdt gdt_pointer
    ljmp $CODE_SELECTOR, $1f

    .code64
1:  mov $DATA_SELECTOR, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $stack_top, %esp
    xor %ebp, %ebp
    mov %edi, %edi
    mov %esi, %esi
    call bare_start

    .data
    .balign 4096
    .globl top_table
top_table:
    .quad pointer_table + PRESENT_WRITABLE
    .balign 4096
pointer_table:
    .irp gib, 0, 1, 2, 3
    .quad directories + \gib * 4096 + PRESENT_WRITABLE
    .endr
    .balign 4096
directories:
    .set page, 0
    .rept 2048
    .quad page + LARGE_PAGE + PRESENT_WRITABLE
    .set page, page + 0x200000
    .endr

gdt:
    .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff
gdt_pointer:
    .word gdt_pointer - gdt - 1
    .quad gdt

    .bss
    .balign 16
    .skip 65536
stack_top:

    .section .note.GNU-stack, "", @progbits
