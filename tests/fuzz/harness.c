/* Puts a fuzzer's bytes into files, and checks recordings. */
#include "tests/fuzz/harness.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "common/file.h"

#define FILE_MARK "\n==== "
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
#define MOST_FILES 32

static char folder[PATH_MAX / 2];

/* OpenCSD, the only C++ here, leaks its callbacks; libtraceevent, a token of a bad format. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the sanitizer's name.
 */
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
	return "leak:libstdc++\nleak:libtraceevent";
}

void fuzz_fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
	abort();
}

bool failed(struct error *error)
{
	bool is_error = error;

	REQUIRE(!is_error || *error->message);
	error_free(error);
	return is_error;
}

FILE *fuzz_output(void)
{
	static FILE *out;

	if (!out)
		out = fopen("/dev/null", "w");
	REQUIRE(out);
	return out;
}

static void empty_folder(void)
{
	DIR *listing = opendir(folder);

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (entry->d_type != DT_DIR)
			unlinkat(dirfd(listing), entry->d_name, 0);
	if (listing)
		closedir(listing);
}

static void remove_folder(void)
{
	empty_folder();
	rmdir(folder);
}

static void make_folder(void)
{
	if (*folder)
		return;
	snprintf(folder, sizeof folder, "%s/cstrace-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	REQUIRE(mkdtemp(folder));
	setenv("HOME", folder, 1); /* away from the user's build-ID cache */
	atexit(remove_folder);
}

const char *fuzz_file(const char *name, const void *bytes, size_t size)
{
	static char path[PATH_MAX];

	make_folder();
	snprintf(path, sizeof path, "%s/%s", folder, name);
	unlink(path);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	REQUIRE(fd >= 0 && !failed(file_write(fd, path, bytes, size)));
	return path;
}

static bool may_leave_folder(const uint8_t *text, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		bool follows_name = i && (isalnum(text[i - 1]) || text[i - 1] == '/');

		if ((text[i] == '/' || text[i] == '\\') && !follows_name)
			return true;
	}
	return false;
}

const char *fuzz_unpack(const uint8_t *data, size_t size)
{
	static char first[PATH_MAX];
	const uint8_t *end = data + size;
	char name[NAME_MAX] = "data";

	make_folder();
	empty_folder();
	snprintf(first, sizeof first, "%s", folder);
	for (int count = 0; count < MOST_FILES; count++) {
		const uint8_t *mark = memmem(data, end - data, FILE_MARK, strlen(FILE_MARK)) ?: end;
		size_t length = 0;

		if (end - data > 0 && strcasestr(name, ".ini") &&
		    may_leave_folder(data, mark - data))
			return NULL;
		if (isalnum((unsigned char)*name) && (count || mark > data)) {
			const char *path = fuzz_file(name, data, mark - data);

			if (!count)
				snprintf(first, sizeof first, "%s", path);
		}
		if (mark == end)
			break;
		for (data = mark + strlen(FILE_MARK); data < end && *data++ != '\n';)
			if (length + 1 < sizeof name && data[-1] &&
			    strchr(NAME_CHARACTERS, data[-1]))
				name[length++] = (char)data[-1];
		name[length] = '\0';
	}
	return first;
}

static void check_bytes(int fd, uint64_t offset, uint64_t size)
{
	struct stat status;

	REQUIRE(fstat(fd, &status) == 0);
	REQUIRE(offset <= (uint64_t)status.st_size && size <= status.st_size - offset);
}

static void check_trace(const struct recording *recording)
{
	uint64_t bytes = 0;

	array_for_each (source, &recording->sources) {
		REQUIRE(source->name && source->cpu >= UNKNOWN_ID && source->cpu < MAX_CPUS);
		REQUIRE(source->trace_id >= 0 && source->trace_id < 0x80);
		for (const struct source *other = recording->sources.items; other < source; other++)
			REQUIRE(other->sink != source->sink || other->trace_id != source->trace_id);
	}
	array_for_each (chunk, &recording->chunks) {
		REQUIRE(chunk->size && chunk->start <= chunk->end && recording->sources.count);
		REQUIRE(chunk->framing != FRAMING_NONE || chunk->source < recording->sources.count);
		check_bytes(chunk->fd, chunk->offset, chunk->size);
		bytes += chunk->size;
	}
	REQUIRE(bytes == recording->trace_bytes);
	array_for_each (loss, &recording->losses) {
		REQUIRE(loss->start <= loss->end);
		REQUIRE(loss == recording->losses.items || loss[-1].start <= loss->start);
	}
	array_for_each (code, &recording->code)
		if (code->fd >= 0)
			check_bytes(code->fd, code->offset, code->size);
}

static void check_threads(const struct sideband *sideband)
{
	for_each_nth (thread, sideband_nth_thread, sideband) {
		uint64_t free_from = 0;

		REQUIRE(thread->index == thread_n);
		REQUIRE(thread->start <= thread->end);
		REQUIRE(!thread->parent || thread->parent->index < thread->index);
		REQUIRE(!thread->leader || thread->leader->leader == thread->leader);
		REQUIRE(sideband_thread(sideband, thread->tid, thread->start));
		for_each_nth (run, thread_nth_run, thread) {
			REQUIRE(run->thread == thread && run->start >= free_from);
			free_from = run->end;
		}
	}
}

static void check_order(const struct sideband *sideband)
{
	for_each_nth (run, sideband_nth_run, sideband) {
		const struct run *next = sideband_run_after(sideband, run);

		REQUIRE(run->start <= run->end && (!next || next->start >= run->end));
		REQUIRE(!run_n || sideband_nth_run(sideband, run_n - 1)->start <= run->start);
	}
	for_each_nth (mapping, sideband_nth_mapping, sideband)
		REQUIRE(!mapping_n ||
			sideband_nth_mapping(sideband, mapping_n - 1)->time <= mapping->time);
	for_each_nth (sample, sideband_nth_sample, sideband)
		REQUIRE(sideband_nth_event(sideband, sample->event) &&
			(!sample_n ||
			 sideband_nth_sample(sideband, sample_n - 1)->time <= sample->time));
}

struct recording *fuzz_open(const char *path, const struct input_options *options)
{
	struct recording *recording;

	if (!path || failed(recording_open(path, options, &recording)))
		return NULL;
	check_trace(recording);
	check_threads(recording->sideband);
	check_order(recording->sideband);
	return recording;
}
