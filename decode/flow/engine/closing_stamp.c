/* Reads on past a cut, up to a timestamp or to anything that starts other code. */
#include "decode/flow/engine/closing_stamp.h"

#include "decode/flow/stream/source.h"

struct closing_stamp closing_stamp_of(const struct source *source, const struct piece *piece)
{
	struct etm4_parser parser = { piece->next_bytes, piece->next_bytes + piece->next_count,
				      .format = source_format(source) };
	bool heeds_timestamps = !parser.format.marks_timestamps;
	struct closing_stamp stamp = { 0 };

	for (struct etm4_packet packet;;) {
		const enum etm4_kind kind = etm4_parse(&parser, &packet);

		if (kind == ETM4_IS_END || kind == ETM4_IS_INVALID || kind == ETM4_IS_TRACE_ON ||
		    kind == ETM4_IS_EXCEPTION || kind == ETM4_IS_OVERFLOW ||
		    kind == ETM4_IS_OTHER || (packet.has_context && stamp.context.has_context))
			return stamp;
		if (packet.has_context)
			stamp.context = packet;
		stamp.follows_code |= kind == ETM4_IS_ATOMS;
		heeds_timestamps |= kind == ETM4_IS_TIMESTAMP_MARKER;
		if (kind == ETM4_IS_TIMESTAMP && heeds_timestamps) {
			stamp.ticks = packet.value;
			return stamp;
		}
	}
}
