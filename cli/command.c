/* The list of commands, their help for an 80-column terminal, and how each reports to the user. */
#include "cli/command.h"

#include "common/text.h"

#define WIDTH 80
#define HELP_COLUMN 26

/* The linker makes these for the section that REGISTER_COMMAND fills. */
extern const struct command *const __start_cstrace_commands[] __attribute__((weak));
extern const struct command *const __stop_cstrace_commands[] __attribute__((weak));

const struct command *command_next(const struct command *command)
{
	const struct command *next = NULL;

	for (const struct command *const *at = __start_cstrace_commands;
	     at != __stop_cstrace_commands; at++)
		if ((!command || (*at)->place > command->place) &&
		    (!next || (*at)->place < next->place))
			next = *at;
	return next;
}

const struct command *command_named(const char *name)
{
	const struct command *command = command_next(NULL);

	while (command && strcmp(command->name, name) != 0)
		command = command_next(command);
	return command;
}

void print_overview(FILE *out)
{
	const char *shown = NULL;

	fputs("usage: cstrace COMMAND [OPTIONS]\n\n"
	      "Records Arm CoreSight instruction trace on a board, and decodes it on a host.\n",
	      out);
	for (const struct command *command = NULL; (command = command_next(command));) {
		const char *side = command->place < FIRST_HOST_PLACE ? "board" : "host";

		if (side != shown)
			fprintf(out, "\nOn the %s:\n", side);
		shown = side;
		fprintf(out, "  %-8s %s\n", command->name, command->summary);
	}
	fputs("\n'cstrace COMMAND --help' shows a command's options, with examples.\n"
	      "'cstrace --version' shows the version.\n",
	      out);
}

static void print_option(FILE *out, const struct option_spec *spec)
{
	int column = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");

	column += fprintf(out, "--%s%s", spec->name, spec->value ? " " : "");
	const int indent = column;

	for (const char *choice = spec->value ?: ""; *choice;) {
		int length = (int)strcspn(choice, "|");

		length += choice[length] == '|';
		if (column + length > WIDTH)
			column = fprintf(out, "\n%*s", indent, "") - 1;
		column += fprintf(out, "%.*s", length, choice);
		choice += length;
	}
	if (column >= HELP_COLUMN - 1)
		column = WIDTH;
	for (const char *word = spec->help; *word; word += strspn(word, " ")) {
		int length = (int)strcspn(word, " ");

		if (column + 1 + length > WIDTH) {
			fputc('\n', out);
			column = 0;
		}
		column += fprintf(out, "%*s%.*s", MAX(HELP_COLUMN - column, 1), "", length, word);
		word += length;
	}
	fputc('\n', out);
}

void print_command_help(FILE *out, const struct command *command)
{
	fprintf(out, "usage: cstrace %s %s\n\n%s\n", command->name, command->synopsis,
		command->description);
	for (const struct option_group *group = command->options; group && group->options;
	     group++) {
		if (group->title)
			fprintf(out, "\n%s:\n", group->title);
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			print_option(out, spec);
	}
	fputs("\nExamples:\n", out);
	for (const char *line = command->examples; *line;) {
		int length = (int)strcspn(line, "\n");

		fprintf(out, "  %.*s\n", length, line);
		line += length + (line[length] == '\n');
	}
}

void command_parse(const struct command *command, char **arguments, void *settings)
{
	bool wants_help = false;
	struct error *error = options_parse(command->options, command->operand_ends_options,
					    arguments, settings, &wants_help);

	/* _exit, as the caller's half-filled settings cannot be freed from here. */
	if (error)
		_exit(report_error(error_hint(error, "try: cstrace %s --help", command->name)));
	if (wants_help) {
		print_command_help(stdout, command);
		_exit(report_error(finish_output()));
	}
}

static void say(const char *message)
{
	fputs("cstrace: ", stderr);
	print_lines_safely(stderr, message);
	fputc('\n', stderr);
}

int report_error(struct error *error)
{
	if (!error)
		return STATUS_DONE;
	int status = error->kind == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;

	say(error->message);
	error_free(error);
	return status;
}

void report_notes(struct notes *notes)
{
	array_for_each (line, &notes->lines)
		say(*line);
	if (notes->omitted)
		fprintf(stderr, "cstrace: and %zu more notes\n", notes->omitted);
	notes_free(notes);
}

struct error *finish_output(void)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		return error_errno("cannot write to standard output");
	return NULL;
}
