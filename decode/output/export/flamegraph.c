/*
 * A flame graph, with callers above their callees: one file that shows as a picture anywhere, and
 * zooms and searches in a browser.
 *
 * Each frame is an inner <svg>, which clips its label, and is placed in percent, so the picture
 * fits any window with no script. Names appear only as escaped text, never in the script.
 */
#include "decode/output/export/flamegraph.h"

#include <inttypes.h>
#include <math.h>

#include "common/text.h"
#include "common/units.h"
#include "decode/output/format.h"
#include "decode/output/output.h"

#define PICTURE_WIDTH 1200 /* as an image; in a browser it takes the window's */
#define HEADER_HEIGHT 78
#define FOOTER_HEIGHT 16
#define ROW_HEIGHT 20
#define LEGEND_STEP 92
#define MOST_FRAMES 20000 /* more would make zooming slow */
/* The script reads these from the picture. */
#define NARROWEST_SHOWN 0.04 /* in percent of the width */
#define CHARACTER_WIDTH 6.8  /* on average */
#define DIGIT_ROOM 0.9       /* digits are wider than that */
#define LABEL_MARGIN 5
#define SHORTEST_LABEL 3 /* in characters, with the ellipsis */

__asm__(".pushsection .rodata\n"
	"flamegraph_style: .incbin \"decode/output/export/flamegraph.css\"\n.byte 0\n"
	"flamegraph_script: .incbin \"decode/output/export/flamegraph.js\"\n.byte 0\n"
	".popsection");
extern const char flamegraph_style[] __attribute__((visibility("hidden")));
extern const char flamegraph_script[] __attribute__((visibility("hidden")));

enum tint {
	TINT_PROGRAM,
	TINT_LIBRARY,
	TINT_KERNEL,
	TINT_INLINED,
	TINT_MORE,
	TINT_FEWER,
	TINT_OTHER,
	TINT_COUNT,
};

/* A name picks a colour between the two, so that neighbours differ and a function keeps its own. */
static const struct {
	const char *name;
	uint8_t from[3], to[3];
} tints[] = {
	[TINT_PROGRAM] = { "program", { 0xf4, 0x84, 0x5f }, { 0xfb, 0xb0, 0x6b } },
	[TINT_LIBRARY] = { "library", { 0xf2, 0xc9, 0x4c }, { 0xf7, 0xe3, 0x8a } },
	[TINT_KERNEL] = { "kernel", { 0x7f, 0xb3, 0xe8 }, { 0xa9, 0xd3, 0xf2 } },
	[TINT_INLINED] = { "inlined", { 0xf9, 0xc3, 0xb0 }, { 0xfc, 0xdc, 0xc4 } },
	[TINT_MORE] = { "more", { 0xfb, 0xd5, 0xcf }, { 0xf0, 0x6a, 0x5a } },
	[TINT_FEWER] = { "fewer", { 0xcf, 0xe3, 0xfa }, { 0x5c, 0xa2, 0xf0 } },
	[TINT_OTHER] = { NULL, { 0xd9, 0xdd, 0xe3 }, { 0xd9, 0xdd, 0xe3 } },
};

static const struct {
	const char *title, *unit; /* no unit: a time */
} weights[] = {
	[WEIGHT_INSTRUCTIONS] = { "Instructions", "instruction" },
	[WEIGHT_TIME] = { "Time on a CPU", NULL },
	[WEIGHT_SLEEP] = { "Time off the CPU", NULL },
	[WEIGHT_SYSCALLS] = { "System calls", "system call" },
	[WEIGHT_FAULTS] = { "Page faults", "fault" },
};

struct graph {
	FILE *out;
	const struct weighted_stacks *stacks;
	const struct summary *summary;
	enum weight weight;
	const struct stack_difference *difference; /* in place of `summary` */
	bool is_complete;                          /* of a difference */
	const char *title;
	uint64_t least;  /* lighter frames are left out */
	size_t left_out; /* how many */
	uint32_t rows;   /* in the first view */
	bool has_tint[TINT_COUNT];
};

/* Writes at most so many characters. */
static void put_start_of_text(FILE *out, const char *text, size_t characters)
{
	for (; *text && characters; characters--) {
		size_t length = printable_length(text);
		/* U+FFFE and U+FFFF are valid UTF-8, but not XML. */
		bool barred =
			length == 3 && !memcmp(text, "\xef\xbf", 2) && (uint8_t)text[2] >= 0xbe;

		if (!length || barred)
			fprintf(out, "\\x%02x", (uint8_t)*text++);
		else if (strchr("<>&\"'", *text))
			fprintf(out, "&#%d;", *text++);
		else
			text += (fwrite(text, 1, length, out), length);
	}
}

static void put_text(FILE *out, const char *text)
{
	put_start_of_text(out, text, SIZE_MAX);
}

/* The "+0x1234" that ends the name of a function without a symbol, or else the name's end. */
static const char *offset_in(const char *name)
{
	const char *plus = strrchr(name, '+');

	if (plus && strncmp(plus, "+0x", 3) == 0 && plus[3] &&
	    !plus[3 + strspn(plus + 3, "0123456789abcdef")])
		return plus;
	return name + strlen(name);
}

/* An offset is all that tells a file's nameless functions apart, so it is cut last. */
static void put_label(FILE *out, const char *name, double width_percent)
{
	double room = (width_percent * PICTURE_WIDTH / 100 - LABEL_MARGIN) / CHARACTER_WIDTH;

	room = *offset_in(name) ? room * DIGIT_ROOM - 1 : room;
	if ((double)strlen(name) <= room) {
		put_text(out, name);
	} else if (room >= SHORTEST_LABEL) {
		size_t left = (size_t)room - 1, kept = MIN(strlen(offset_in(name)), left);

		put_start_of_text(out, name, left - kept);
		fprintf(out, "&#8230;%s", name + strlen(name) - kept);
	}
}

static enum tint tint_of(const struct function *function)
{
	const struct image *image = function->image;

	if (function->kind == FUNCTION_INLINED)
		return TINT_INLINED;
	if (!image)
		return TINT_OTHER;
	if (image->is_kernel)
		return TINT_KERNEL;
	return image_is_library(image) ? TINT_LIBRARY : TINT_PROGRAM;
}

static void put_fill(FILE *out, enum tint tint, uint8_t mix)
{
	fputs(" fill=\"#", out);
	for (int i = 0; i < 3; i++)
		fprintf(out, "%02x",
			tints[tint].from[i] +
				(tints[tint].to[i] - tints[tint].from[i]) * mix / UINT8_MAX);
	fputc('"', out);
}

/* In a difference, the root makes a small change visible too. */
static void put_frame_fill(FILE *out, const struct function *function,
			   const struct frame_change *change)
{
	uint8_t mix = 0;

	if (change) {
		uint64_t before = change->total[BEFORE], after = change->total[AFTER];

		mix = (uint8_t)(UINT8_MAX * sqrt((double)distance(before, after) /
						 (double)MAX(MAX(before, after), 1)));
		put_fill(out,
			 after > before   ? TINT_MORE
			 : after < before ? TINT_FEWER
					  : TINT_OTHER,
			 mix);
		return;
	}
	for (const char *name = function->name; *name; name++)
		mix = mix * 31 + (uint8_t)*name * 101;
	put_fill(out, tint_of(function), mix);
}

static double percent(const struct graph *graph, uint64_t weight)
{
	return graph->stacks->total ? 100.0 * (double)weight / (double)graph->stacks->total : 100;
}

static void put_weight(const struct graph *graph, uint64_t weight)
{
	const char *unit = weights[graph->weight].unit;

	if (unit)
		fprintf(graph->out, "%s %s%s", format_count(weight).text, unit, plural(weight));
	else
		fputs(format_duration(weight).text, graph->out);
}

static void put_change(const struct graph *graph, const struct frame_change *change)
{
	uint64_t before = change->total[BEFORE], after = change->total[AFTER];

	fprintf(graph->out, "%s &#8594; ", format_count(before).text);
	put_weight(graph, after);
	if (before != after)
		fprintf(graph->out, " (%s)", format_growth(before, after).text);
}

static void put_tooltip(const struct graph *graph, const struct weighted_frame *frame,
			const struct frame_change *change)
{
	const struct function *function = frame->function;
	FILE *out = graph->out;

	fputs("<title>", out); /* the script takes its first line for the name */
	put_text(out, function->name);
	fputs(function->kind == FUNCTION_INLINED ? "\ninlined\n" : "\n", out);
	if (function->image) {
		put_text(out, function->image->name);
		fputc('\n', out);
	}
	if (change) {
		put_change(graph, change);
	} else {
		put_weight(graph, frame->total);
		fprintf(out, " (%.2f%%)", percent(graph, frame->total));
	}
	if (!change && frame->self && frame->self != frame->total) {
		fputs(", itself ", out);
		put_weight(graph, frame->self);
	}
	fputs("</title>", out);
}

static void put_frame(const struct graph *graph, const struct weighted_frame *frame,
		      const struct frame_change *change, uint32_t row, uint64_t start)
{
	double width = percent(graph, frame->total);
	FILE *out = graph->out;

	fprintf(out,
		"<svg x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" data-start=\"%" PRIu64
		"\" data-weight=\"%" PRIu64 "\"%s>",
		percent(graph, start) * !!start, row * ROW_HEIGHT, width, ROW_HEIGHT - 1, start,
		frame->total, width < NARROWEST_SHOWN ? " class=\"hidden\"" : "");
	put_tooltip(graph, frame, change);
	fputs("<rect width=\"100%\" height=\"100%\" rx=\"2\"", out);
	put_frame_fill(out, frame->function, change);
	fprintf(out, "/><text x=\"%d\" y=\"14\">", LABEL_MARGIN);
	put_label(out, frame->function->name, width);
	fputs("</text></svg>\n", out);
}

static struct error *put_frames(const struct graph *graph)
{
	const struct function all = { .kind = FUNCTION_LABEL, .name = "all" };
	const struct weighted_frame root = { &all, .total = graph->stacks->total };
	const struct stack_difference *difference = graph->difference;
	uint32_t depth = 0;

	array_for_each (frame, &graph->stacks->frames)
		depth = MAX(depth, frame->depth);
	AUTO_FREE uint64_t *next_start = calloc(depth + 2, sizeof *next_start); /* by depth */

	TRY_ALLOC(next_start);
	put_frame(graph, &root, difference ? &difference->all : NULL, 0, 0);
	array_for_each (frame, &graph->stacks->frames) {
		uint64_t start = next_start[frame->depth];

		next_start[frame->depth] += frame->total;
		next_start[frame->depth + 1] = start;
		if (frame->total >= graph->least)
			put_frame(graph, frame,
				  difference ? &difference->changes
							.items[frame - graph->stacks->frames.items]
					     : NULL,
				  frame->depth + 1, start);
	}
	return NULL;
}

static void measure(struct graph *graph)
{
	const struct weighted_stacks *stacks = graph->stacks;

	while (stacks->frames.count - graph->left_out > MOST_FRAMES) {
		graph->least += graph->least / 2 + 2;
		graph->left_out = 0;
		array_for_each (frame, &stacks->frames)
			graph->left_out += frame->total < graph->least;
	}
	array_for_each (frame, &stacks->frames) {
		if (frame->total < graph->least)
			continue;
		graph->has_tint[tint_of(frame->function)] = !graph->difference;
		if (percent(graph, frame->total) >= NARROWEST_SHOWN)
			graph->rows = MAX(graph->rows, frame->depth + 2);
	}
}

static void put_title(const struct graph *graph)
{
	fprintf(graph->out, "%s: ", weights[graph->weight].title);
	put_text(graph->out, graph->title);
	if (graph->summary && *summary_warning(graph->summary).text)
		fprintf(graph->out, " (%s)", summary_warning(graph->summary).text);
}

/* How complete the picture is: it may be seen by someone who never saw the account. */
static void put_account(const struct graph *graph)
{
	const struct account *account = graph->summary->account;
	const char *separator = " (";
	FILE *out = graph->out;

	put_weight(graph, graph->stacks->total);
	fprintf(out, " &#183; %s gap%s", account->gaps ? format_count(account->gaps).text : "no",
		plural(account->gaps));
	array_for_each (sum, &account->gap_sums) {
		if (sum == account->gap_sums.items || sum[-1].reason != sum->reason)
			fprintf(out, "%s%s", separator, gap_reason_name(sum->reason));
		separator = ", ";
	}
	fputs(account->gap_sums.count ? ")" : "", out);
}

static void put_subtitle(const struct graph *graph)
{
	FILE *out = graph->out;

	if (graph->difference) {
		put_change(graph, &graph->difference->all);
		fputs(graph->is_complete ? "" : " &#183; INCOMPLETE: trace is missing", out);
		fputs(" &#183; a stack is as wide as on its heavier side", out);
	} else {
		put_account(graph);
	}
	if (graph->left_out) {
		fprintf(out, " &#183; %s frames under ", format_count(graph->left_out).text);
		put_weight(graph, graph->least);
		fputs(" are not drawn", out);
	}
}

static void put_legend(const struct graph *graph)
{
	int x = 0;

	fputs("<svg x=\"99%\" y=\"44\" class=\"legend\">", graph->out);
	for (int tint = TINT_OTHER - 1; tint >= 0; tint--) {
		if (!graph->has_tint[tint])
			continue;
		x -= LEGEND_STEP;
		fprintf(graph->out, "<rect x=\"%d\" width=\"12\" height=\"12\" rx=\"2\"", x + 16);
		put_fill(graph->out, tint, graph->difference ? UINT8_MAX : 0);
		fprintf(graph->out, "/><text x=\"%d\" y=\"11\">%s</text>", x + 34,
			tints[tint].name);
	}
	fputs("</svg>\n", graph->out);
}

static struct error *put_picture(const struct graph *graph)
{
	FILE *out = graph->out;

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" id=\"picture\" width=\"%d\" height=\"%u\">\n"
		"<style>\n%s</style>\n<rect id=\"paper\" width=\"100%%\" height=\"100%%\"/>\n"
		"<text id=\"title\" x=\"1%%\" y=\"30\">",
		PICTURE_WIDTH, HEADER_HEIGHT + MAX(graph->rows, 1) * ROW_HEIGHT + FOOTER_HEIGHT,
		flamegraph_style);
	put_title(graph);
	fputs("</text>\n<text id=\"subtitle\" x=\"1%\" y=\"55\">", out);
	put_subtitle(graph);
	fputs("</text>\n", out);
	put_legend(graph);
	fprintf(out,
		"<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\" data-row=\"%d\" "
		"data-footer=\"%d\" data-shown=\"%g\" data-character=\"%g\" "
		"data-margin=\"%d\" data-shortest=\"%d\" data-digit=\"%g\">\n",
		HEADER_HEIGHT, ROW_HEIGHT, FOOTER_HEIGHT, NARROWEST_SHOWN, CHARACTER_WIDTH,
		LABEL_MARGIN, SHORTEST_LABEL, DIGIT_ROOM);
	TRY(put_frames(graph));
	fprintf(out, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);
	return NULL;
}

static bool names_web_page(const char *path)
{
	const char *dot = strrchr(path, '.');

	return dot && (strcasecmp(dot, ".html") == 0 || strcasecmp(dot, ".htm") == 0);
}

static struct error *draw(struct graph *graph, const char *path)
{
	FILE *out = graph->out;

	measure(graph);
	if (!names_web_page(path)) {
		fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
		return put_picture(graph);
	}
	fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>", out);
	put_title(graph);
	fputs("</title>\n<body style=\"margin: 0\">\n", out);
	TRY(put_picture(graph));
	fputs("</body>\n</html>\n", out);
	return NULL;
}

struct error *write_differential_flamegraph(FILE *out, const char *path,
					    const struct stack_difference *difference,
					    const char *title, bool is_complete)
{
	struct graph graph = { out,
			       &difference->stacks,
			       .difference = difference,
			       .is_complete = is_complete,
			       .title = title,
			       .has_tint = { [TINT_MORE] = true, [TINT_FEWER] = true } };

	return draw(&graph, path);
}

static struct error *write_flamegraph(struct job *job)
{
	CLEANUP(weighted_stacks_free) struct weighted_stacks stacks = { 0 };
	const struct call_choice *call = &job->options.call;
	struct graph graph = { job->out, &stacks, &job->summary, .weight = job->options.weight };

	TRY(weigh_stacks(&job->series, graph.weight, &stacks));
	TRY(job_summarise(job));
	const char *input = base_name(job->summary.recording->path);
	AUTO_FREE char *title = call->function ? text_format("%s, call %" PRIu64 " of %s", input,
							     call->number, call->function)
					       : strdup(input);

	TRY_ALLOC(graph.title = title);
	return draw(&graph, job->options.path);
}

const struct output flamegraph_export = {
	.name = "flamegraph",
	.help = "an SVG file that zooms and searches; a web page if OUT is *.html",
	.takes = TAKES_WEIGHT | TAKES_INPUTS,
	.needs = { STAGE_WALK, .inlines = true },
	.write = write_flamegraph,
	.usual_name = "flame.svg",
};
