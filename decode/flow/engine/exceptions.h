/* What an exception in the trace means: each protocol and profile numbers them its own way. */
#pragma once

#include "common/etm4.h"
#include "decode/flow/item.h"
#include "decode/input/recording.h"

/* Whether a return address only says that one handler of an M-profile core follows another. */
bool is_tail_chain(const struct source *source, uint64_t address);

/* Sets the type and the name from the number. */
void exception_name(const struct source *source, struct exception *exception);

/* Where an ETMv4 exception led, or UNKNOWN_ADDRESS. `parser` is just after its return address. */
uint64_t exception_target(struct etm4_parser parser);
