/* A snapshot may name a whole ELF file where the format wants a copy of memory. */
#pragma once

#include "decode/input/recording.h"

typedef ARRAY(struct stored_code) dump_list;

/*
 * Appends `dump`, which covers all of its file; or, if that is a program, each of its code
 * segments. `is_placed` says that the snapshot gave the offset to which the address belongs.
 */
MUST_CHECK struct error *add_whole_file(struct stored_code dump, bool is_placed, dump_list *dumps,
					struct notes *notes);
