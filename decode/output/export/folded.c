/* Folded stacks: "thread name;outermost;...;innermost WEIGHT", a line for each stack. */
#include <inttypes.h>

#include "common/text.h"
#include "decode/output/output.h"

#define ESCAPE_SIZE sizeof "\\xff"

struct line {
	ARRAY(char) text;
	ARRAY(size_t) ends; /* of the frame at each depth */
};

/* A semicolon would split the frame, and a control character the line. */
static struct error *append_name(struct line *line, const char *name)
{
	while (*name) {
		size_t length = *name == ';' ? 0 : printable_length(name);

		TRY_ALLOC(array_reserve(&line->text, line->text.count + MAX(length, ESCAPE_SIZE)));
		char *end = line->text.items + line->text.count;

		if (length)
			memcpy(end, name, length);
		line->text.count +=
			length ? length : (size_t)sprintf(end, "\\x%02x", (unsigned char)*name);
		name += MAX(length, 1);
	}
	return NULL;
}

static struct error *write_lines(FILE *out, const struct weighted_stacks *stacks, struct line *line)
{
	array_for_each (frame, &stacks->frames) {
		TRY_ALLOC(array_extend(&line->ends, (size_t)frame->depth + 1));
		line->text.count = frame->depth ? line->ends.items[frame->depth - 1] : 0;
		if (frame->depth)
			TRY_ALLOC(array_push(&line->text, ';'));
		TRY(append_name(line,
				frame->function->name[0] ? frame->function->name : "[no name]"));
		line->ends.items[frame->depth] = line->text.count;
		if (frame->self) {
			fwrite(line->text.items, 1, line->text.count, out);
			fprintf(out, " %" PRIu64 "\n", frame->self);
		}
	}
	return NULL;
}

static struct error *write_folded(struct job *job)
{
	CLEANUP(weighted_stacks_free) struct weighted_stacks stacks = { 0 };
	struct line line = { 0 };

	TRY(weigh_stacks(&job->series, job->options.weight, &stacks));
	TRY(job_summarise(job));
	struct error *error = write_lines(job->out, &stacks, &line);

	array_free(&line.text);
	array_free(&line.ends);
	return error;
}

const struct output folded_export = {
	.name = "folded",
	.help = "a line for each call stack, with its weight",
	.takes = TAKES_WEIGHT | TAKES_INPUTS,
	.needs = { STAGE_WALK, .inlines = true },
	.write = write_folded,
	.usual_name = "stacks.folded",
};
