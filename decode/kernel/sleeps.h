/* The times for which threads were off the CPU. */
#pragma once

#include "decode/kernel/kernel_event.h"

/* Appends them to `logs`, which has the samples' events: by thread, and then the idle task's. */
MUST_CHECK struct error *add_sleeps(const struct recording *recording, struct thread_log *logs);
