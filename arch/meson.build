# The context switch: the only code that depends on the CPU.
