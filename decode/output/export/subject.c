/* Chooses the binary, and opens its ELF file. */
#include "decode/output/export/subject.h"

#include "common/advice.h"
#include "common/units.h"

/* Most tools need line information, so the user's own program is likely the one that has it. */
static struct execution *choose(const struct executions *executions)
{
	struct execution *first_elf = NULL;

	array_for_each (execution, executions) {
		if (execution->has_lines)
			return execution;
		if (!first_elf && execution->is_elf)
			first_elf = execution;
	}
	return first_elf;
}

static void close_subject(struct subject *subject)
{
	elf_file_close(&subject->elf);
}

struct error *write_subject(struct job *job, struct error *(*write)(const struct subject *))
{
	AUTO_EXECUTIONS struct executions executions = { 0 };

	TRY(executions_count(&job->series, job->options.binary, &executions));
	if (!executions.count)
		return NULL;
	struct execution *execution = choose(&executions);
	CLEANUP(close_subject) struct subject subject = { job, .execution = execution };

	if (!execution)
		return error_hint(
			error_new("a profile is of an ELF file, and the code of %s is raw",
				  executions.items[0].image->name),
			ADVICE_PASS_PROGRAM);
	TRY(execution_load(&job->series, execution));
	struct image_file file = image_file(job->code, execution->image);

	TRY(elf_file_open_memory(file.bytes, file.size, execution->image->name, &subject.elf));
	TRY(write(&subject));
	if (executions.count == 1)
		return NULL;
	return notes_add(
		&job->notes,
		"the profile is of %s (%s instructions), one of %zu binaries that ran; " ADVICE_CHOOSE_BINARY,
		execution->image->name, format_count(execution->instructions).text,
		executions.count);
}

struct error *subject_expect_lines(const struct subject *subject, const char *tool)
{
	if (subject->execution->has_lines)
		return NULL;
	return notes_add(&subject->job->notes,
			 "%s has no line information; give %s a build with -g",
			 subject->execution->image->name, tool);
}
