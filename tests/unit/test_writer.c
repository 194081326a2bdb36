/* The writer's files, read back at each point at which a recorder could die. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "capture/failure.h"
#include "capture/writer/entries.h"
#include "capture/writer/queue.h"
#include "capture/writer/recording_files.h"
#include "capture/writer/writer.h"
#include "common/file.h"
#include "common/replay.h"
#include "decode/input/recording.h"
#include "tests/unit/unit.h"

#define CHUNK_SIZE (64 * KIB)

struct rig {
	char folder[32], path[64];
	struct recording_files files;
	struct trace_description trace;
	struct event_list events;
	struct writer *writer;
	struct recording *recording;
	uint64_t time;
};

static int set_up(void **state)
{
	static struct trace_source source = {
		3, CS_ETM_MAGIC_ETM4, { 0x840, 0x16, 0x28000ea1, 0x4100f402, 0x488 }, CS_ETM4_WORDS
	};
	struct rig *rig = *state = calloc(1, sizeof *rig);

	strcpy(rig->folder, "/tmp/cstrace-test-XXXXXX");
	assert_non_null(mkdtemp(rig->folder));
	snprintf(rig->path, sizeof rig->path, "%s/data", rig->folder);
	rig->trace = (struct trace_description){ event_attr(9, 0), { &source, 1, 1 }, false };
	assert_ok(event_list_make("", &(struct event_request){ 0 }, &rig->events));
	assert_ok(recording_files_create(rig->path, &rig->files));
	assert_ok(writer_open(&(struct writer_setup){ rig->files.file, rig->files.spool,
						      &rig->trace, &rig->events, NULL },
			      &rig->writer));
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;

	recording_close(rig->recording);
	writer_free(rig->writer);
	event_list_free(&rig->events);
	assert_ok(recording_files_close(&rig->files, true));
	assert_int_equal(unlink(rig->path), 0);
	assert_int_equal(rmdir(rig->folder), 0);
	free(rig);
	return 0;
}

static struct error *add_chunk(struct rig *rig, size_t size)
{
	static uint8_t bytes[CHUNK_SIZE];

	rig->time += 100;
	for (size_t i = 0; i < size; i++) /* zeros would be read as unwritten buffer */
		bytes[i] = (uint8_t)(2 * i);
	return writer_add_chunk(rig->writer,
				&(struct trace_chunk){ bytes, size, rig->time - 50, rig->time, 0, 3,
						       UNKNOWN_ID, UNKNOWN_ID });
}

static const struct recording *read_back(struct rig *rig)
{
	recording_close(TAKE(rig->recording));
	assert_ok(recording_open(rig->path, &(struct input_options){ 0 }, &rig->recording));
	return rig->recording;
}

static void an_unfinished_file_has_all_up_to_the_last_drain(void **state)
{
	struct rig *rig = *state;

	assert_int_equal(read_back(rig)->sources.count, 1);
	assert_ok(entry_add_loss(writer_spool(rig->writer),
				 &(struct trace_loss){ 10, 20, UNKNOWN_ID, TRAILER_LOSS_DRAIN }));
	assert_ok(add_chunk(rig, CHUNK_SIZE));

	const struct recording *recording = read_back(rig);

	assert_int_equal(recording->trace_bytes, CHUNK_SIZE);
	assert_int_equal(recording->chunks.items->start, 50);
	assert_int_equal(recording->losses.items->end, 20);
}

static void an_entry_whose_copy_failed_is_skipped_and_later_ones_are_not(void **state)
{
	struct rig *rig = *state;
	struct spool *spool = writer_spool(rig->writer);
	struct content too_long = { rig->files.file, 0, MIB };

	assert_error(
		spool_add_content(spool, TRAILER_KERNEL_SYMBOLS, &(struct packer){ 0 }, too_long),
		"cut short");
	assert_ok(entry_add_fact(spool, "after", "yes"));
	assert_ok(writer_finish(rig->writer));
	assert_ok(recording_files_close(&rig->files, true));
	assert_null(read_back(rig)->kernel_symbols);
	assert_string_equal(recording_fact(rig->recording, "after"), "yes");
}

static uint64_t word_at(const struct rig *rig, uint64_t offset)
{
	uint64_t word;

	assert_ok(file_read_at(rig->files.file.fd, rig->path, offset, &word, sizeof word));
	return word;
}

static void the_index_lists_every_chunk_in_order(void **state)
{
	const uint64_t count = 2500, size = 32;
	struct rig *rig = *state;

	for (uint64_t i = 0; i < count; i++)
		assert_ok(add_chunk(rig, size));
	assert_ok(writer_finish(rig->writer));

	uint64_t table = word_at(rig, 40) + word_at(rig, 48), bits = word_at(rig, 72);
	uint64_t index = word_at(rig, table + 16 * __builtin_popcountll(bits & ((1 << 18) - 1)));

	assert_int_equal(word_at(rig, index), count);
	for (uint64_t i = 0; i < count; i++) {
		uint64_t record = word_at(rig, index + 8 + 16 * i);

		assert_int_equal((uint32_t)word_at(rig, record), 71);
		assert_int_equal(word_at(rig, record + 16), i * size);
	}
}

static void a_chunk_that_does_not_fit_leaves_the_earlier_ones_in_a_whole_file(void **state)
{
	struct rig *rig = *state;
	struct rlimit before;

	assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
	assert_ok(add_chunk(rig, CHUNK_SIZE));
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ CHUNK_SIZE * 3 / 2, before.rlim_max });

	struct error *adding = add_chunk(rig, CHUNK_SIZE), *finishing = writer_finish(rig->writer);

	setrlimit(RLIMIT_FSIZE, &before);
	assert_error(adding, "File too large");
	assert_ok(finishing);
	assert_ok(recording_files_close(&rig->files, true));
	assert_int_equal(read_back(rig)->trace_bytes, CHUNK_SIZE);
	assert_int_equal(rig->recording->chunks.items->start, 50);
}

static void record_a_little(struct rig *rig)
{
	struct content code = { { .fd = open("/proc/self/exe", O_RDONLY), .name = "code" },
				0,
				100000 };

	rig->time = 0;
	assert_ok(add_chunk(rig, CHUNK_SIZE));
	assert_ok(spool_add_content(writer_spool(rig->writer), TRAILER_KERNEL_SYMBOLS,
				    &(struct packer){ 0 }, code));
	assert_ok(add_chunk(rig, 48));
	assert_ok(writer_finish(rig->writer));
	close(code.file.fd);
}

static struct error *create_in_memory(void *context __attribute__((unused)),
				      struct named_file *file, struct named_file *part)
{
	*file = (struct named_file){ .fd = memfd_create("file", 0), .name = "file" };
	*part = (struct named_file){ .fd = memfd_create("part", 0), .name = "part" };
	return NULL;
}

static void a_stream_makes_the_very_file_however_its_bytes_arrive(void **state)
{
	struct rig *rig = *state;
	struct stream_sender sender = { .fd = memfd_create("stream", 0),
					.name = "stream",
					.lock = PTHREAD_MUTEX_INITIALIZER };
	struct recording_files far = recording_files_of_stream(&sender);
	AUTO_REPLAY struct replay replay = { .name = "stream", .create = create_in_memory };
	AUTO_FREE char *wanted = NULL;
	char piece[7];
	size_t size;

	record_a_little(rig);
	writer_free(rig->writer);
	assert_ok(writer_open(
		&(struct writer_setup){ far.file, far.spool, &rig->trace, &rig->events, NULL },
		&rig->writer));
	record_a_little(rig);
	assert_ok(recording_files_close(&far, true));
	for (ssize_t at = 0, got; (got = pread(sender.fd, piece, sizeof piece, at)) > 0; at += got)
		assert_ok(replay_feed(&replay, piece, got));
	assert_true(replay.is_whole);
	assert_ok(file_read_all(rig->path, MIB, &wanted, &size));
	assert_int_equal(replay.file_size, size);
	assert_memory_equal(mmap(NULL, size, PROT_READ, MAP_PRIVATE, replay.file.fd, 0), wanted,
			    size);
}

static void the_beginning_of_a_chunk_larger_than_the_disk_is_kept(void **state)
{
	static uint8_t bytes[MIB];
	struct rig *rig = *state;
	struct write_queue *queue;
	struct written written;
	struct rlimit before;

	for (size_t i = 0; i < sizeof bytes; i++)
		bytes[i] = (uint8_t)(2 * i);
	assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
	signal(SIGXFSZ, SIG_IGN);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 300 * KIB, before.rlim_max });
	assert_ok(write_queue_start(rig->writer, &queue));

	struct error *error = write_queue_input(queue).chunk(
		queue, &(struct trace_chunk){ bytes, sizeof bytes, 50, 100, 0, 3, UNKNOWN_ID,
					      UNKNOWN_ID });

	error = error_first(error, write_queue_finish(queue, &written));
	setrlimit(RLIMIT_FSIZE, &before);
	assert_error(error, "File too large");
	assert_ok(writer_finish(rig->writer));
	assert_int_equal(written.trace_bytes, 256 * KIB);
	assert_int_equal(read_back(rig)->trace_bytes, 256 * KIB);
}

#define WITH_WRITER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_WRITER(an_unfinished_file_has_all_up_to_the_last_drain),
		WITH_WRITER(an_entry_whose_copy_failed_is_skipped_and_later_ones_are_not),
		WITH_WRITER(the_index_lists_every_chunk_in_order),
		WITH_WRITER(a_chunk_that_does_not_fit_leaves_the_earlier_ones_in_a_whole_file),
		WITH_WRITER(the_beginning_of_a_chunk_larger_than_the_disk_is_kept),
		WITH_WRITER(a_stream_makes_the_very_file_however_its_bytes_arrive),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
