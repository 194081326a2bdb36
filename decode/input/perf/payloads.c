/* simpleperf -z compresses the trace after each AUXTRACE record by itself. This expands it. */
#include <zstd.h>

#include "common/file.h"
#include "common/units.h"
#include "decode/input/limits.h"
#include "decode/input/perf/perf.h"

#define BUFFER_SIZE (128 * KIB)

struct expander {
	ZSTD_DStream *zstd;
	struct input_file spool;
	uint64_t compressed_size;
	uint8_t in[BUFFER_SIZE], out[BUFFER_SIZE];
};

/* A tight loop's trace shrinks far more than records do. */
static struct error *check_growth(const struct expander *expander)
{
	if (expander->spool.size <=
	    FREE_TRACE_EXPANSION + MAX_EXPANSION * expander->compressed_size)
		return NULL;
	return error_new(
		"%s: the compressed trace expands beyond the limit of %s, and %d bytes for each byte",
		expander->spool.name, format_size(FREE_TRACE_EXPANSION).text, MAX_EXPANSION);
}

/* Appends what it can to the spool. Padding may follow the last frame. */
static struct error *expand(struct expander *expander, const struct aux_payload *payload,
			    bool *is_whole)
{
	ZSTD_DCtx_reset(expander->zstd, ZSTD_reset_session_only);
	*is_whole = false;
	for (uint64_t done = 0; done < payload->size; done += BUFFER_SIZE) {
		ZSTD_inBuffer in = { expander->in, MIN(payload->size - done, BUFFER_SIZE), 0 };

		TRY(file_read_at(payload->file.fd, payload->file.name, payload->file_offset + done,
				 expander->in, in.size));
		expander->compressed_size += in.size;
		for (bool more = true; more;) {
			ZSTD_outBuffer out = { expander->out, BUFFER_SIZE, 0 };

			if (*is_whole && payload->size - done - in.pos < PERF_RECORD_ALIGN)
				return NULL;
			size_t status = ZSTD_decompressStream(expander->zstd, &out, &in);

			*is_whole = status == 0;
			if (ZSTD_isError(status))
				return NULL;
			TRY(check_growth(expander));
			TRY(spool_append(&expander->spool, out.dst, out.pos));
			more = in.pos < in.size || (out.pos == out.size && status);
		}
	}
	return NULL;
}

static struct error *starts_with_frame(const struct aux_payload *payload, bool *found)
{
	uint32_t magic = 0;

	TRY(file_read_at(payload->file.fd, payload->file.name, payload->file_offset, &magic,
			 MIN(payload->size, sizeof magic)));
	*found = le32toh(magic) == ZSTD_MAGICNUMBER;
	return NULL;
}

static void expander_free(struct expander **expander)
{
	if (*expander)
		ZSTD_freeDStream((*expander)->zstd);
	free(*expander);
}

struct error *perf_expand_payloads(struct perf *perf)
{
	CLEANUP(expander_free) struct expander *expander = NULL;
	bool is_compressed, is_whole;
	size_t kept = 0;

	/* Either all of a file's trace is compressed, or none. */
	if (!perf->payloads.count)
		return NULL;
	TRY(starts_with_frame(perf->payloads.items, &is_compressed));
	if (!is_compressed)
		TRY(starts_with_frame(array_last(&perf->payloads), &is_compressed));
	if (!is_compressed)
		return NULL;
	TRY_ALLOC((expander = calloc(1, sizeof *expander)) &&
		  (expander->zstd = ZSTD_createDStream()));
	TRY(spool_open(perf->storage, perf->file.name, &expander->spool));
	array_for_each (payload, &perf->payloads) {
		uint64_t start = expander->spool.size;

		TRY(expand(expander, payload, &is_whole));
		if (!is_whole)
			TRY(perf_damage(perf, &payload->file, payload->file_offset,
					"the compressed trace is cut or corrupt"));
		payload->file = expander->spool;
		payload->file_offset = start;
		payload->size = expander->spool.size - start;
		if (payload->size)
			perf->payloads.items[kept++] = *payload;
	}
	perf->payloads.count = kept;
	return NULL;
}
