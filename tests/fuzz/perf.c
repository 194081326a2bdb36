/* perf.data with its trailer or .part file, up to all that `cstrace info` makes of it. */
#include "decode/output/info/inventory.h"
#include "tests/fuzz/harness.h"

static void take_inventory(const struct recording *recording, struct code *code)
{
	CLEANUP(inventory_free) struct inventory inventory = { 0 };

	if (failed(inventory_take(recording, code, &(struct flow_filter){ 0 }, &inventory)))
		return;
	inventory_print(&inventory, fuzz_output());
	inventory_json(&inventory, fuzz_output());
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct recording *recording = fuzz_open(fuzz_unpack(data, size), NULL);
	struct code *code = NULL;

	if (recording && !failed(code_open(recording, &(struct code_options){ 0 }, &code))) {
		take_inventory(recording, code);
		code_close(code);
	}
	recording_close(recording);
	return 0;
}
