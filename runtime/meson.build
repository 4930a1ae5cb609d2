# The scheduler, stacks, timers and synchronisation.
