/* How gdb will look for the caller of the code at an address. */
#pragma once

#include "decode/debug/program.h"
#include "decode/stack/unwinder.h"

#define NO_SLOT 1 /* a slot's offset is never odd */

struct frame_rule {
	int base;        /* REGISTER_SP or REGISTER_FP, */
	int64_t size;    /* which lies this far below the frame's address */
	int link;        /* the register that holds the return address, unless it has a slot */
	int64_t pc_slot; /* from the frame's address. These three hold the caller's values */
	int64_t fp_slot, lr_slot;
	bool is_true; /* it is the code's own, and so says where things really were */
};

/* `unwinder` keeps the tables. */
MUST_CHECK struct error *frame_rule_at(const struct program *program, struct unwinder *unwinder,
				       uint64_t address, struct frame_rule *rule);
