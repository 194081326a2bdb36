/* .eh_frame, which has the bounds of functions even in a stripped file. */
#pragma once

#include "common/array.h"
#include "common/reader.h"

/* Addresses are the file's own. */
struct unwind_entry {
	uint64_t start, end;
	uint64_t call_sites; /* the address of its table in .gcc_except_table, or 0 */
};

struct unwind_entries {
	ARRAY(struct unwind_entry); /* by start */
};

/* In these readers, `offset` is an address. */

/* A damaged section gives fewer entries, and no error. */
MUST_CHECK struct error *eh_frame_read(struct unwind_entries *entries, struct reader section);

/* A pointer in one of the DW_EH_PE encodings. */
uint64_t read_encoded(struct reader *reader, uint8_t encoding);
