/* Collects timestamps for the clock, by parsing packets alone. */
#include "decode/flow/stream/survey.h"

#include "decode/flow/stream/source.h"
#include "decode/input/demux.h"

struct surveyed {
	const struct source *source;
	struct etm4_parser parser;
	struct stamp stamp;
	bool synchronised;
};

struct survey {
	struct demux demux;
	struct surveyed sources[TRACE_ID_COUNT]; /* as the streams */
	struct error *(*visit)(void *context, const struct stamp *);
	void *context;
};

static struct error *note_packet(struct survey *survey, struct surveyed *surveyed,
				 enum etm4_kind kind, const struct etm4_packet *packet)
{
	struct stamp *stamp = &surveyed->stamp;
	int64_t id = source_thread_id(surveyed->source, packet);

	if (id != UNKNOWN_ID && id != stamp->thread_id) {
		stamp->after_trace_on |= stamp->thread_id != UNKNOWN_ID;
		stamp->thread_id = id;
	}
	if (kind == ETM4_IS_TRACE_ON)
		stamp->after_trace_on = true;
	if (kind == ETM4_IS_EXCEPTION)
		stamp->exception = (int)packet->value;
	if (kind == ETM4_IS_TIMESTAMP) {
		stamp->ticks = packet->value;
		TRY(survey->visit(survey->context, stamp));
		stamp->after_trace_on = false;
		stamp->exception = UNKNOWN_ID;
	}
	return NULL;
}

static void lose_sync(struct surveyed *surveyed)
{
	surveyed->synchronised = surveyed->stamp.after_trace_on = false;
	surveyed->stamp.thread_id = surveyed->stamp.exception = UNKNOWN_ID;
}

static struct error *parse_stream(void *context, struct demux_stream *stream)
{
	struct survey *survey = context;
	struct surveyed *surveyed = &survey->sources[stream - survey->demux.streams];
	struct etm4_parser *parser = &surveyed->parser;
	struct etm4_packet packet;

	if (!stream->continues)
		lose_sync(surveyed);
	parser->next = stream->next;
	parser->end = stream->end;
	for (enum etm4_kind kind = ETM4_IS_SYNC; kind != ETM4_IS_END;) {
		if (!surveyed->synchronised) {
			const uint8_t *sync = etm4_find_sync(parser->next, parser->end);

			if (!sync)
				break;
			parser->next = sync;
			surveyed->synchronised = true;
		}
		while (parser->next < parser->end && *parser->next >= ETM4_FIRST_ATOM)
			parser->next++;
		kind = etm4_parse(parser, &packet);
		if (kind == ETM4_IS_INVALID)
			lose_sync(surveyed);
		else if (kind != ETM4_IS_END)
			TRY(note_packet(survey, surveyed, kind, &packet));
	}
	stream->next = parser->next;
	return NULL;
}

struct error *survey_stamps(const struct recording *recording, uint32_t chunk, uint64_t offset,
			    uint64_t size,
			    struct error *(*visit)(void *context, const struct stamp *),
			    void *context)
{
	AUTO_FREE struct survey *survey = malloc(sizeof *survey);

	TRY_ALLOC(survey);
	const struct chunk *stored = &recording->chunks.items[chunk];
	struct demux *demux = &survey->demux;

	*demux = (struct demux){ .visit = parse_stream, .context = survey };
	survey->visit = visit;
	survey->context = context;
	for (uint32_t i = 0; i < recording->sources.count; i++)
		if (source_is_etm4(&recording->sources.items[i]) &&
		    chunk_holds(recording, stored, i))
			demux_add(demux, recording->sources.items[i].trace_id, i);
	for (size_t i = 0; i < demux->count; i++) {
		const struct source *source = &recording->sources.items[demux->streams[i].source];

		survey->sources[i] = (struct surveyed){
			source,
			.parser.format = source_format(source),
			.stamp = { .source = demux->streams[i].source, .chunk = chunk },
		};
	}
	offset = MIN(offset, stored->size);
	return demux_run(demux, stored, offset, offset + MIN(size, stored->size - offset));
}
