/* The exported dlopen. The loader takes its search path from the return address, so this must leave
 * by a jump. dlopen_route returns where to, and the path, in two registers. */
    .text
    .globl dlopen
    .type dlopen, %function
dlopen:
    .cfi_startproc
#if defined(__x86_64__)
    endbr64
    push %rsi
    .cfi_adjust_cfa_offset 8
    call dlopen_route
    pop %rsi
    .cfi_adjust_cfa_offset -8
    mov %rdx, %rdi
    jmp *%rax
#else
    hint 34 /* bti c */
    stp x1, x30, [sp, -16]!
    .cfi_def_cfa_offset 16
    .cfi_offset x30, -8
    bl dlopen_route
    mov x16, x0
    mov x0, x1
    ldp x1, x30, [sp], 16
    .cfi_restore x30
    .cfi_def_cfa_offset 0
    br x16
#endif
    .cfi_endproc
    .size dlopen, . - dlopen

    .section .note.GNU-stack, "", %progbits
