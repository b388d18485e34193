# A small library with one of each thing that is read from a user program.
    .text
    .globl _ZN6Server5replyEi
    .type _ZN6Server5replyEi, @function
_ZN6Server5replyEi:
    .cfi_startproc
    .cfi_personality 0x1b, handler
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    .cfi_remember_state
site:
    nop
    .cfi_escape 0x0f, 6, 0x76, 0x78, 0x06, 0x38, 0x22, 0x96 # the frame by an expression
    nop
    .cfi_restore_state
    pop %rbp
    .cfi_def_cfa %rsp, 8
handler:
    ret
    .cfi_endproc
    .size _ZN6Server5replyEi, . - _ZN6Server5replyEi

    .data
semaphore:
    .quad 0
counter:
    .quad 0

    .section .note.stapsdt, "", @note
    .long 8, 2f - 1f, 3
    .asciz "stapsdt"
1:  .quad site, 0, semaphore
    .asciz "server", "reply__sent", "-4@%edi 8@counter+8(%rip) 2@-16(%rbp,%rax,4) 1@$7"
2:  .balign 4
