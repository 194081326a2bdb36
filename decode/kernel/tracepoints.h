/* The formats of a recording's tracepoints, and bounds-checked reading of their samples. */
#pragma once

#include "common/error.h"
#include "decode/input/recording.h"

struct tracepoint_field {
	char *name;
	uint32_t offset, size, element_size;
	bool is_common; /* every tracepoint has it */
	bool is_signed, is_pointer, is_string, is_array;
	bool is_dynamic;  /* it holds the offset and the size of its data */
	bool is_relative; /* and that offset counts from its own end */
};

struct tracepoint {
	uint64_t id;
	char *name; /* "sched:sched_switch" */
	ARRAY(struct tracepoint_field) fields;
	const struct tracepoint *start; /* the one that it ends, by their names; or NULL */
};

struct tracepoints {
	ARRAY(struct tracepoint) all;
};

/* Reads the formats. Damage is added to `notes`, and what came before it is kept. */
MUST_CHECK struct error *tracepoints_read(struct tracepoints *tracepoints,
					  const struct recording *recording, struct notes *notes);

void tracepoints_free(struct tracepoints *tracepoints);

/* NULL if `event` is no tracepoint, or the recording lacks its format. */
const struct tracepoint *tracepoint_of(const struct tracepoints *tracepoints,
				       const struct event *event);

const struct tracepoint_field *tracepoint_field(const struct tracepoint *tracepoint,
						const char *name);

/* The field's data, or NULL if `field` is NULL or lies outside the sample. */
const uint8_t *field_bytes(const struct tracepoint_field *field, const struct sample *sample,
			   size_t *size);

/* An element of `size` bytes, extended by the field's sign. */
uint64_t field_element(const struct tracepoint_field *field, const uint8_t *bytes, size_t size);

/* False if the sample has no such number. */
bool tracepoint_number(const struct tracepoint *tracepoint, const struct sample *sample,
		       const char *name, int64_t *number);
