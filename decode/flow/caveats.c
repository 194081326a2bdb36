/* The wording of the caveats. */
#include "decode/flow/caveats.h"
#include "common/advice.h"

#include <inttypes.h>

#include "decode/flow/engine/opencsd_tree.h"

struct error *require_trace(const struct recording *recording)
{
	if (recording->chunks.count && recording->sources.count)
		return NULL;
	array_for_each (loss, &recording->losses) {
		if (loss->cause == LOSS_SINK_BUSY)
			return error_hint(
				error_new("%s: all of the trace was lost: the sink was in use, or "
					  "had no room",
					  recording->path),
				"try: cstrace doctor, on the board");
		if (loss->cause == LOSS_NOT_STORED || loss->cause == LOSS_RING_FULL ||
		    loss->cause == LOSS_WRITE)
			return error_hint(
				error_new("%s: all of the trace was lost: it was made, but not "
					  "stored in the file",
					  recording->path),
				"record again, with a larger buffer and room on the disk");
		if (loss->cause == LOSS_UNFINISHED)
			return error_hint(
				error_new("%s breaks off before its first trace", recording->path),
				ADVICE_END_CLEANLY);
		if (loss->cause == LOSS_DAMAGED_FILE)
			return error_hint(
				error_new("%s has no CoreSight trace before the damage at offset "
					  "%#" PRIx64,
					  recording->path, loss->offset),
				"copy the file from the board again");
	}
	return error_hint(error_new("%s has no CoreSight trace", recording->path),
			  recording->sources.count ? "nothing that was traced ran on a traced CPU"
						   : "try: cstrace record -- COMMAND");
}

static struct error *note_quirks(unsigned quirks, struct notes *notes)
{
	static const struct {
		enum quirk quirk;
		uint32_t mended_in;
		const char *what;
	} known[] = {
		{ QUIRK_INSTRUMENTATION, OPENCSD_VERSION(1, 4, 0), "instrumentation packets" },
		{ QUIRK_COMMIT_IN_CYCLES, OPENCSD_VERSION(1, 6, 1), "commits in cycle counts" },
		{ QUIRK_Q, OPENCSD_VERSION(1, 8, 0), "Q elements" },
	};

	for (size_t i = 0; i < COUNT_OF(known); i++) {
		uint32_t mended = known[i].mended_in;

		if (quirks & known[i].quirk && ocsd_get_version() < mended)
			TRY(notes_add(
				notes,
				"the trace has %s, which OpenCSD %s can get wrong; build cstrace "
				"with %u.%u.%u or newer",
				known[i].what, ocsd_get_version_str(), mended >> 16,
				mended >> 8 & 0xff, mended & 0xff));
	}
	return NULL;
}

struct error *note_caveats(const struct decoding *decoding, const struct findings *findings,
			   struct notes *notes)
{
	TRY(note_quirks(findings->quirks, notes));
	if (findings->quirks & QUIRK_CUT_PACKET)
		TRY(notes_add(
			notes,
			"the trace ends inside a packet, so its end is missing: it was cut short, or copied before the sink was flushed"));
	if (findings->return_stack_unsure)
		TRY(notes_add(notes,
			      "the trace uses the return stack, which cannot be followed through "
			      "missing code: returns after such a gap may be wrong"));
	if (findings->several_sources_ran && decoding->clock.method == CLOCK_METHOD_NONE)
		TRY(notes_add(notes,
			      "with no timestamps, the CPUs' flows are in buffer order, which "
			      "is only roughly the order in which they ran"));
	return NULL;
}
