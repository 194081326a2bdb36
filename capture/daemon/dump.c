/* The parts of a dump: the preface, the backlog, and the code of the processes that ran. */
#include "capture/daemon/dump.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "capture/code/copier.h"
#include "capture/code/kernel.h"
#include "capture/failure.h"
#include "capture/session/preface.h"
#include "capture/writer/entries.h"
#include "common/advice.h"
#include "common/units.h"

/* For the names and build IDs of files, the notes, and perf's last sections. */
#define ENDING_ALLOWANCE (64 * KIB)

struct dump {
	const struct dump_setup *setup;
	struct trace_span span;
	struct writer *writer;
	struct copier *copier;
	struct kernel_code kernel;
	struct notes warnings;
	struct map embedded; /* the keys of files */
	uint64_t trace_size, room;
};

static struct error *write_record(void *taker, const struct record *record)
{
	return writer_add_record(((struct dump *)taker)->writer, record);
}

static struct error *write_chunk(void *taker, const struct trace_chunk *chunk)
{
	struct dump *dump = taker;

	dump->trace_size += chunk->size;
	return writer_add_chunk(dump->writer, chunk);
}

static struct error *write_loss(void *taker, const struct trace_loss *loss)
{
	return entry_add_loss(writer_spool(((struct dump *)taker)->writer), loss);
}

static uint64_t size_of_file(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 ? status.st_size : 0;
}

static struct error *embed_if_room(struct dump *dump, int fd, const struct mapped_file *file)
{
	uint64_t size = size_of_file(fd);
	bool whole;

	if (size <= dump->setup->embed_limit && size > dump->room) {
		TRY(embed_file(dump->writer, fd, file, 0, &whole));
		return notes_add(&dump->warnings,
				 "dump-size leaves no room for %s, which is named by its build ID "
				 "only; " ADVICE_SYMFS,
				 file->path);
	}
	if (size <= dump->setup->embed_limit)
		dump->room -= size;

	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 ? error_errno("cannot read %s", file->path)
			: copier_add(dump->copier, copy, file);
}

static struct error *embed_mapping(struct dump *dump, const struct kept_record *kept)
{
	struct mapped_file file;

	if (!mapped_file_of(&kept->record, &file))
		return NULL;
	if (kept->file && file_version(kept->file->fd) != kept->file_version)
		return notes_add(&dump->warnings,
				 "%s has been written to since a process ran it, so that process's "
				 "code is missing or wrong",
				 file.path);
	if (map_find(&dump->embedded, mapped_file_key(&file)))
		return NULL;

	AUTO_CLOSE int opened = kept->file ? -1 : open_file_of(&kept->record, 0);

	if (!kept->file && opened < 0)
		return warn_of_unreadable(&dump->warnings, file.path);
	TRY_ALLOC(map_add(&dump->embedded, mapped_file_key(&file)));
	return embed_if_room(dump, kept->file ? kept->file->fd : opened, &file);
}

/* The process that caused the dump has the first claim on the room. */
static struct error *write_code(struct dump *dump)
{
	const struct dump_setup *setup = dump->setup;
	AUTO_KEPT_RECORDS struct kept_records records = { 0 };

	TRY(writer_end_round(dump->writer));

	uint64_t used =
		size_of_file(setup->file.fd) + size_of_file(setup->spool.fd) + ENDING_ALLOWANCE;

	dump->room = setup->size_limit - MIN(used, setup->size_limit);
	TRY(processes_list(&setup->flight->session.processes, dump->span, &records));
	TRY(copier_start(dump->writer, setup->embed_limit, &dump->copier));
	array_for_each (kept, &records)
		if ((*kept)->record.pid == setup->trigger->pid)
			TRY(embed_mapping(dump, *kept));
	array_for_each (kept, &records)
		TRY(embed_mapping(dump, *kept));
	return copier_finish(TAKE(dump->copier), &dump->warnings);
}

static struct error *write_trigger(struct dump *dump)
{
	const struct trigger *trigger = dump->setup->trigger;
	struct spool *spool = writer_spool(dump->writer);

	TRY(entry_add_fact(spool, "trigger", trigger->text));
	if (!trigger->pid)
		return NULL;
	if (!cpu_list_has(&dump->setup->flight->session.plan.traced, trigger->cpu))
		TRY(notes_add(&dump->warnings,
			      "the %s was on CPU %d, which is not traced; keep the program on CPUs "
			      "%s, as with taskset",
			      trigger->text, trigger->cpu,
			      cpu_list_format(&dump->setup->flight->session.plan.traced).text));
	return entry_add_target(spool, trigger->pid, 0);
}

static struct error *write_parts(struct dump *dump)
{
	const struct dump_setup *setup = dump->setup;
	const struct flight *flight = setup->flight;
	struct capture_output output = { write_record, write_chunk, write_loss, dump };
	size_t plan_warnings = 0, warnings = 0;

	TRY(writer_open(&(struct writer_setup){ setup->file, setup->spool,
						backend_description(flight->session.backend),
						&flight->session.events, setup->command_line },
			&dump->writer));
	TRY(write_preface(dump->writer, &flight->session.plan, NULL));
	TRY(write_trigger(dump));
	TRY(backlog_replay(flight->backlog, dump->span, &output, &dump->warnings));
	if (flight->session.plan.request.features.kernel)
		TRY(kernel_code_store(&dump->kernel, dump->writer, &dump->warnings));
	TRY(write_code(dump));
	TRY(write_warnings(dump->writer, &flight->session.plan.warnings, &plan_warnings));
	TRY(write_warnings(dump->writer, &dump->warnings, &warnings));
	return writer_finish(dump->writer);
}

static struct error *tell(const struct dump *dump, struct notes *notes)
{
	const struct plan *plan = &dump->setup->flight->session.plan;

	TRY(notes_add(notes, "%s of trace from CPU%s %s", format_size(dump->trace_size).text,
		      plural(plan->cpus.count), cpu_list_format(&plan->traced).text));
	array_for_each (line, &dump->warnings.lines)
		TRY(notes_add(notes, "%s", *line));
	return NULL;
}

struct error *dump_write(const struct dump_setup *setup, struct notes *notes)
{
	struct dump dump = { .setup = setup,
			     .span = backlog_span(setup->flight->backlog,
						  setup->flight->session.stopped) };
	struct error *error = write_parts(&dump);

	error = error_first(error, copier_finish(dump.copier, &dump.warnings));
	error = error ?: tell(&dump, notes);
	writer_free(dump.writer);
	kernel_code_free(&dump.kernel);
	notes_free(&dump.warnings);
	map_free(&dump.embedded);
	return error;
}
