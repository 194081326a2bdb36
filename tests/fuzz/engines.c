/*
 * The fast path against OpenCSD: whatever the trace and the code, both must give the same items.
 * The input is a byte that picks the registers, CODE_SIZE bytes of code, and an unframed stream.
 */
#include <inttypes.h>

#include "common/text.h"
#include "decode/flow/flow.h"
#include "tests/fuzz/harness.h"

#define CODE_ADDRESS 0x1000
#define CODE_SIZE 128

static void print_item(FILE *out, const struct item *item, const struct block *blocks)
{
	fprintf(out, "\n%d %u %" PRIu64 " %" PRIu64 ":", item->kind, item->thread->index,
		item->time, item->end_time);
	if (item->kind == ITEM_RANGES) {
		uint64_t insns = 0;

		for (size_t i = 0; i < item->ranges.count; i++) {
			struct range range = item->ranges.items[i];

			fwrite(&blocks[range_block(range)], sizeof *blocks, 1, out);
			fputc('0' + range_taken(range), out);
			insns += blocks[range_block(range)].insns;
		}
		REQUIRE(insns == item->ranges.insns);
	} else if (item->kind == ITEM_GAP) {
		fprintf(out, "%s %" PRIx64, item->gap.cause, item->gap.address);
	} else if (item->kind == ITEM_EXCEPTION) {
		fprintf(out, "%u %" PRIx64, item->exception.number, item->exception.address);
	} else if (item->kind == ITEM_CONTEXT) {
		fprintf(out, "%" PRId64 " %" PRId64 " %d %d", item->context.context_id,
			item->context.vmid, item->context.exception_level, item->context.secure);
	} else if (item->kind == ITEM_ADDRESS || item->kind == ITEM_CYCLES) {
		fprintf(out, "%" PRIx64, item->address);
	}
}

struct listing {
	char *text;
	size_t size;
};

static struct listing decode(const struct recording *recording, struct code *code,
			     enum engine engine)
{
	struct listing listing = { 0 };
	FILE *out = open_memstream(&listing.text, &listing.size);
	struct flow *flow;

	REQUIRE(out);
	if (!failed(flow_open(recording, code, &(struct flow_options){ engine, .jobs = 1 },
			      &flow))) {
		for (const struct item *item; REQUIRE(!failed(flow_next(flow, &item))), item;)
			print_item(out, item, flow_blocks(flow));
		flow_close(flow);
	}
	REQUIRE(fclose(out) == 0);
	return listing;
}

static void compare(const struct recording *recording, struct code *code)
{
	struct listing fast = decode(recording, code, ENGINE_AUTO);
	struct listing reference = decode(recording, code, ENGINE_OPENCSD);

	REQUIRE(fast.size == reference.size && memcmp(fast.text, reference.text, fast.size) == 0);
	free(fast.text);
	free(reference.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* Context IDs and timestamps; then with cycle counts, the return stack, or both. */
	static const char *const settings[] = { "TRCCONFIGR=0x8c1", "TRCCONFIGR=0x8d1",
						"TRCCONFIGR=0x18c1", "TRCCONFIGR=0x18d1" };

	if (size <= 1 + CODE_SIZE)
		return 0;
	const struct input_options options = {
		.protocol = data[0] & 4 ? "ete" : "etm4",
		.framing = "none",
		.registers = &settings[data[0] & 3],
		.register_count = 1,
	};
	AUTO_FREE char *image =
		text_format("%s@%#x", fuzz_file("code", data + 1, CODE_SIZE), CODE_ADDRESS);
	const struct code_options images = { .images = (const char **)&image, .image_count = 1 };
	struct recording *recording =
		fuzz_open(fuzz_file("data", data + 1 + CODE_SIZE, size - 1 - CODE_SIZE), &options);
	struct code *code;

	if (recording && !failed(code_open(recording, &images, &code))) {
		compare(recording, code);
		code_close(code);
	}
	recording_close(recording);
	return 0;
}
