/* perf's tracing data, and samples read by the formats in it. The input serves as both. */
#include "decode/kernel/tracepoints.h"
#include "tests/fuzz/harness.h"

#define RAW_SIZE 64

static void read_fields(const struct tracepoint *tracepoint, const struct sample *sample)
{
	array_for_each (field, &tracepoint->fields) {
		size_t size;
		int64_t number;
		const uint8_t *bytes = field_bytes(field, sample, &size);

		REQUIRE(!bytes ||
			(bytes >= sample->raw && bytes + size <= sample->raw + sample->raw_size));
		tracepoint_number(tracepoint, sample, field->name, &number);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct recording recording = { .path = "data",
					     .tracing_data = data,
					     .tracing_data_size = size };
	struct sample sample = { .raw_size = MIN(size, RAW_SIZE) };
	CLEANUP(tracepoints_free) struct tracepoints tracepoints = { 0 };
	CLEANUP(notes_free) struct notes notes = { 0 };

	sample.raw = data + size - sample.raw_size;
	if (!failed(tracepoints_read(&tracepoints, &recording, &notes)))
		array_for_each (tracepoint, &tracepoints.all)
			read_fields(tracepoint, &sample);
	return 0;
}
