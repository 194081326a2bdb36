/* Instructions by source line and by call, in the Callgrind format of Valgrind's manual. */
#include <inttypes.h>

#include "common/text.h"
#include "decode/output/output.h"
#include "decode/profile/call_graph.h"

#define NOT_KNOWN "???"

/* Each kind of name is numbered apart. */
enum name_kind {
	NAME_BINARY,
	NAME_FILE,
	NAME_FUNCTION,
	NAME_KIND_COUNT,
};

struct writer {
	FILE *out;
	struct map numbers[NAME_KIND_COUNT]; /* by the graph's pointer */
	const char *file;                    /* that the reader takes lines to be in */
};

static void free_writer(struct writer *writer)
{
	for (enum name_kind kind = 0; kind < NAME_KIND_COUNT; kind++)
		map_free(&writer->numbers[kind]);
}

/* A name is spelt once, and goes by its number from then on. */
static struct error *put_name(struct writer *writer, const char *key, enum name_kind kind,
			      const char *name)
{
	struct map_entry *entry = map_add(&writer->numbers[kind], (uintptr_t)name);

	TRY_ALLOC(entry);
	fprintf(writer->out, "%s=(%" PRIu64 ")", key, entry->value ?: writer->numbers[kind].count);
	if (!entry->value) {
		entry->value = writer->numbers[kind].count;
		putc(' ', writer->out);
		print_safely(writer->out, name && name[strspn(name, " ")] ? name : NOT_KNOWN);
	}
	putc('\n', writer->out);
	return NULL;
}

static struct error *put_function(struct writer *writer, const struct graph_function *function,
				  bool is_callee)
{
	TRY(put_name(writer, is_callee ? "cob" : "ob", NAME_BINARY, function->binary));
	TRY(put_name(writer, is_callee ? "cfi" : "fl", NAME_FILE, function->start.file));
	return put_name(writer, is_callee ? "cfn" : "fn", NAME_FUNCTION, function->name);
}

static struct error *put_row(struct writer *writer, const struct graph_row *row, bool is_first)
{
	const char *home = row->function.start.file, *file = row->line.file ?: home;

	if (is_first) {
		putc('\n', writer->out);
		TRY(put_function(writer, &row->function, false));
		writer->file = home;
	}
	if (file != writer->file)
		TRY(put_name(writer, file == home ? "fe" : "fi", NAME_FILE, file));
	writer->file = file;
	if (row->callee.name) {
		TRY(put_function(writer, &row->callee, true));
		/* A frame that was found open was called too. Readers take 0 calls for no call. */
		fprintf(writer->out, "calls=%" PRIu64 " %" PRIu32 "\n", row->calls ?: 1,
			row->callee.start.line);
	}
	fprintf(writer->out, "%" PRIu32 " %" PRIu64 "\n", row->line.line, row->instructions);
	return NULL;
}

static struct error *write_callgrind(struct job *job)
{
	CLEANUP(call_graph_free) struct call_graph graph = { 0 };
	CLEANUP(free_writer) struct writer writer = { .out = job->out };
	uint64_t instructions = 0;

	TRY(build_call_graph(&job->series, &graph));
	TRY(job_summarise(job));
	array_for_each (row, &graph.rows)
		instructions += row->callee.name ? 0 : row->instructions;
	fputs("# callgrind format\nversion: 1\ncreator: cstrace\ncmd: ", job->out);
	print_safely(job->out, job->summary.recording->path);
	if (*summary_warning(&job->summary).text)
		fprintf(job->out, "\ndesc: %s", summary_warning(&job->summary).text);
	fprintf(job->out, "\npositions: line\nevents: Ir\nsummary: %" PRIu64 "\n", instructions);
	array_for_each (row, &graph.rows)
		TRY(put_row(&writer, row,
			    row == graph.rows.items ||
				    !graph_functions_equal(&row[-1].function, &row->function)));
	return NULL;
}

const struct output callgrind_export = {
	.name = "callgrind",
	.help = "instructions by line and call, for KCachegrind",
	.takes = TAKES_INPUTS,
	.needs = { STAGE_WALK, .wants = CALL_GRAPH_WANTS },
	.write = write_callgrind,
	.usual_name = "callgrind.out",
};
