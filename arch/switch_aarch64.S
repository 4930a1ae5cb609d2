// The context switch for aarch64, AAPCS64. A suspended context is its stack pointer, which points at:
//
//   sp + 144   x29, x30     frame pointer, return address
//   sp +  64   x19 ... x28  in a first frame x19 is the function to call
//   sp +   0   d8 ... d15
//
// The caller has saved every other register, as for any call. context.hpp asserts these offsets. The return address
// is kept unsigned and reached by `ret`, which needs no landing pad, so this runs under BTI and PAC.

        .macro save a, b, offset
        stp     \a, \b, [sp, #\offset]
        .cfi_rel_offset \a, \offset
        .cfi_rel_offset \b, \offset + 8
        .endm

        .macro restore a, b, offset
        ldp     \a, \b, [sp, #\offset]
        .cfi_restore \a
        .cfi_restore \b
        .endm

        .macro each_pair do
        \do     d8, d9, 0
        \do     d10, d11, 16
        \do     d12, d13, 32
        \do     d14, d15, 48
        \do     x19, x20, 64
        \do     x21, x22, 80
        \do     x23, x24, 96
        \do     x25, x26, 112
        \do     x27, x28, 128
        \do     x29, x30, 144
        .endm

        .text

// M* ramie_switch(Atomic<Frame*>* save = x0, Frame* resume = x1, M* m = x2)
        .globl  ramie_switch
        .hidden ramie_switch
        .type   ramie_switch, %function
        .p2align 6
ramie_switch:
        .cfi_startproc
        hint    #34                     // bti c
        sub     sp, sp, #160
        .cfi_adjust_cfa_offset 160
        each_pair save
        // Another thread may resume the old context as soon as it is published, so leave its stack first: a signal
        // handler would run on it.
        mov     x3, sp
        mov     sp, x1
        stlr    x3, [x0]
        mov     x0, x2
        each_pair restore
        add     sp, sp, #160
        .cfi_adjust_cfa_offset -160
        ret
        .cfi_endproc
        .size   ramie_switch, . - ramie_switch

// Where a first frame returns to. Unwinders look just before a return address, hence the nop, and stop here.
        .globl  ramie_stack_base
        .hidden ramie_stack_base
        .type   ramie_stack_base, %function
        .cfi_startproc
        .cfi_undefined x30
        nop
ramie_stack_base:
        blr     x19
        brk     #0
        .cfi_endproc
        .size   ramie_stack_base, . - ramie_stack_base

        .section .tbss, "awT", %nobits
        .globl  ramie_running_fiber
        .type   ramie_running_fiber, %tls_object
        .size   ramie_running_fiber, 8
        .p2align 3
ramie_running_fiber:
        .zero   8

        .section .note.GNU-stack, "", %progbits

// Without this note the linker turns branch protection off for the whole program.
        .section .note.gnu.property, "a"
        .p2align 3
        .word   4, 16, 5                // name size, descriptor size, NT_GNU_PROPERTY_TYPE_0
        .asciz  "GNU"
        .word   0xc0000000, 4, 3, 0     // GNU_PROPERTY_AARCH64_FEATURE_1_AND: BTI and PAC
