// The context switch for x86-64, System V ABI. A suspended context is its stack pointer, which points at:
//
//   sp + 48   return address
//   sp + 40   rbp
//   sp + 32   rbx     in a first frame: the function to call
//   sp + 24   r12
//   sp + 16   r13
//   sp +  8   r14
//   sp +  0   r15
//
// The caller has saved every other register, as for any call. context.hpp asserts these offsets.

        .macro save reg
        pushq   \reg
        .cfi_adjust_cfa_offset 8
        .cfi_rel_offset \reg, 0
        .endm

        .macro restore reg
        popq    \reg
        .cfi_adjust_cfa_offset -8
        .cfi_restore \reg
        .endm

        .text

// M* ramie_switch(Atomic<Frame*>* save = rdi, Frame* resume = rsi, M* m = rdx)
        .globl  ramie_switch
        .hidden ramie_switch
        .type   ramie_switch, @function
        .p2align 6
ramie_switch:
        .cfi_startproc
        save    %rbp
        save    %rbx
        save    %r12
        save    %r13
        save    %r14
        save    %r15
        // Another thread may resume the old context as soon as it is published, so leave its stack first: a signal
        // handler would run on it.
        movq    %rsp, %rcx
        movq    %rsi, %rsp
        movq    %rcx, (%rdi)
        movq    %rdx, %rax
        restore %r15
        restore %r14
        restore %r13
        restore %r12
        restore %rbx
        restore %rbp
        ret
        .cfi_endproc
        .size   ramie_switch, . - ramie_switch

// Where a first frame returns to. Unwinders look one byte before a return address, hence the nop, and stop here.
        .globl  ramie_stack_base
        .hidden ramie_stack_base
        .type   ramie_stack_base, @function
        .cfi_startproc
        .cfi_undefined %rip
        nop
ramie_stack_base:
        movq    %rax, %rdi
        callq   *%rbx
        ud2
        .cfi_endproc
        .size   ramie_stack_base, . - ramie_stack_base

        .section .tbss, "awT", @nobits
        .globl  ramie_running_fiber
        .type   ramie_running_fiber, @tls_object
        .size   ramie_running_fiber, 8
        .p2align 3
ramie_running_fiber:
        .zero   8

        .section .note.GNU-stack, "", @progbits
