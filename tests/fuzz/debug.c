/* What gdb might send to the debug server, on a stored recording of a crash. */
#include <fcntl.h>

#include "common/file.h"
#include "decode/debug/server.h"
#include "decode/debug/start.h"
#include "decode/image/code.h"
#include "tests/fuzz/harness.h"

/* Few mutations would get past the checksums, so every other input has them put right. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
	static const char digits[] = "0123456789abcdef";
	uint8_t sum = 0;

	for (size_t i = 0; i + 2 < size; i++) {
		if (bytes[i] == '#') {
			bytes[i + 1] = digits[sum >> 4];
			bytes[i + 2] = digits[sum & 0xf];
		}
		sum = bytes[i] == '$' ? 0 : sum + bytes[i];
	}
}

static void ignore(void *context)
{
	(void)context;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE uint8_t *requests = malloc(size + 1);
	struct replay replay = { 0 };
	struct job job = { .observer.decoded = ignore };

	REQUIRE(requests);
	memcpy(requests, data, size);
	if (size % 2)
		mend_checksums(requests, size);
	AUTO_CLOSE int in = open(fuzz_file("requests", requests, size), O_RDONLY);

	REQUIRE(!failed(recording_open("tests/data/crash.data", &(struct input_options){ 0 },
				       &job.recording)));
	REQUIRE(!failed(code_open(job.recording, &(struct code_options){ 0 }, &job.code)));
	REQUIRE(!failed(replay_open(&job, &replay)));
	AUTO_CLOSE int out = open("/dev/null", O_WRONLY);

	REQUIRE(in >= 0 && out >= 0);
	REQUIRE(!failed(serve_gdb(&replay, in, out)));
	replay_close(&replay);
	job_close(&job);
	return 0;
}
