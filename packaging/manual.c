/*
 * Writes the man pages and the bash completion from the commands' own tables, at build time.
 * usage: manual names | completion | page [COMMAND]
 */
#include "cli/command.h"

/* `length` bytes as roff text. A line must not start with a dot or a quote. */
static void put_roff(const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if ((i == 0 || text[i - 1] == '\n') && (text[i] == '.' || text[i] == '\''))
			fputs("\\&", stdout);
		if (text[i] == '-' || text[i] == '\\')
			putchar('\\');
		putchar(text[i] == '\\' ? 'e' : text[i]);
	}
}

static void put_text(const char *text)
{
	put_roff(text, strlen(text));
}

/* Blank lines part paragraphs, and indented lines keep their layout. */
static void put_prose(const char *text)
{
	for (size_t length; *text; text += length + (text[length] == '\n')) {
		length = strcspn(text, "\n");
		fputs(!length ? ".PP" : *text == ' ' ? ".nf\n" : "", stdout);
		put_roff(text, length);
		puts(*text == ' ' ? "\n.fi" : "");
	}
}

static void put_options(const struct option_group *group)
{
	if (group->title)
		printf(".SS \"%s\"\n", group->title);
	for (const struct option_spec *spec = group->options; spec->name; spec++) {
		fputs(".TP\n\\fB", stdout);
		if (spec->letter)
			printf("\\-%c, ", spec->letter);
		fputs("\\-\\-", stdout);
		put_text(spec->name);
		fputs("\\fR \\fI", stdout);
		/* A long list of choices may be broken after each. */
		for (const char *letter = spec->value ?: ""; *letter; letter++) {
			put_roff(letter, 1);
			fputs(*letter == '|' ? "\\:" : "", stdout);
		}
		puts("\\fR");
		put_prose(spec->help);
	}
}

static void put_command_page(const struct command *command)
{
	printf(".TH cstrace-%s 1 \"\" \"cstrace " CSTRACE_VERSION "\"\n.nh\n.ad l\n",
	       command->name);
	printf(".SH NAME\ncstrace\\-%s \\- ", command->name);
	put_prose(command->summary);
	printf(".SH SYNOPSIS\n.B cstrace %s\n", command->name);
	put_prose(command->synopsis);
	puts(".SH DESCRIPTION");
	put_prose(command->description);
	puts(".SH OPTIONS");
	for (const struct option_group *group = command->options; group && group->options; group++)
		put_options(group);
	puts(".SH EXAMPLES\n.nf");
	put_text(command->examples);
	puts("\n.fi\n.SH \"SEE ALSO\"\n.BR cstrace (1)");
}

static void put_overview_page(void)
{
	puts(".TH cstrace 1 \"\" \"cstrace " CSTRACE_VERSION "\"\n.nh\n.ad l\n"
	     ".SH NAME\ncstrace \\- record and decode Arm CoreSight instruction trace\n"
	     ".SH SYNOPSIS\n.B cstrace\nCOMMAND [OPTIONS]\n"
	     ".SH DESCRIPTION\n"
	     "cstrace records what Arm CPUs execute, on a board, into one perf.data file.\n"
	     "On a host it turns that file into instruction flow, call stacks and reports.\n"
	     ".SH COMMANDS");
	for (const struct command *command = NULL; (command = command_next(command));) {
		printf(".TP\n.BR cstrace\\-%s (1)\nOn the %s: ", command->name,
		       command->place < FIRST_HOST_PLACE ? "board" : "host");
		put_prose(command->summary);
	}
	puts(".SH \"EXIT STATUS\"\n"
	     "0 done; 1 failed; 2 wrong usage; 3 there were gaps, and \\-\\-strict was given.\n"
	     "With a command to run, record exits as\n.BR timeout (1)\ndoes.\n"
	     ".SH \"SEE ALSO\"\n.BR perf (1),\nand the manual in share/doc/cstrace.");
}

/* A case for each option that takes a value: its words, file names, or nothing to offer. */
static void put_value_cases(const struct option_spec *spec)
{
	if (!spec->value)
		return;
	printf("\t\t--%s", spec->name);
	if (spec->letter)
		printf(" | -%c", spec->letter);
	if (spec->type == OPTION_CHOICE)
		printf(") choices='%s' ;;\n", spec->value);
	else if (spec->type == OPTION_STRING || spec->type == OPTION_STRINGS)
		puts(") return ;;");
	else
		puts(") compopt +o default 2>/dev/null; return ;;");
}

static void put_completion_of(const struct command *command)
{
	printf("\t%s)\n\t\toptions='--help", command->name);
	for (const struct option_group *group = command->options; group && group->options; group++)
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			printf(" --%s", spec->name);
	/* A synopsis that starts with "a|b|c" names the first operand's words. */
	int length = (int)strspn(command->synopsis, "abcdefghijklmnopqrstuvwxyz|");

	printf("'\n\t\t[ \"$COMP_CWORD\" != 2 ] || choices='%.*s'\n\t\tcase $previous in\n", length,
	       command->synopsis);
	for (const struct option_group *group = command->options; group && group->options; group++)
		for (const struct option_spec *spec = group->options; spec->name; spec++)
			put_value_cases(spec);
	puts("\t\tesac\n\t\t;;");
}

static void put_names(void)
{
	for (const struct command *command = NULL; (command = command_next(command));)
		printf("%s ", command->name);
}

static void put_completion(void)
{
	puts("# Bash completion for cstrace. With nothing else to offer, it offers file names.\n"
	     "_cstrace() {\n"
	     "\tlocal word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
	     "\tlocal options='--help --version' choices=\n"
	     "\tif [ \"$word\" = = ]; then word=\n"
	     "\telif [ \"$previous\" = = ]; then previous=${COMP_WORDS[COMP_CWORD - 2]}; fi\n"
	     "\tcase ${COMP_WORDS[1]} in");
	for (const struct command *command = NULL; (command = command_next(command));)
		put_completion_of(command);
	fputs("\tesac\n\t[ \"$COMP_CWORD\" != 1 ] || choices='", stdout);
	put_names();
	puts("'\n\t[[ $word != -* ]] || choices=$options\n"
	     "\tmapfile -t COMPREPLY < <(compgen -W \"${choices//|/ }\" -- \"$word\")\n"
	     "}\n"
	     "complete -o default -F _cstrace cstrace");
}

int main(int argc, char **argv)
{
	const struct command *command = argc == 3 ? command_named(argv[2]) : NULL;

	if (argc == 2 && strcmp(argv[1], "names") == 0)
		put_names();
	else if (argc == 2 && strcmp(argv[1], "completion") == 0)
		put_completion();
	else if (argc == 2 && strcmp(argv[1], "page") == 0)
		put_overview_page();
	else if (command && strcmp(argv[1], "page") == 0)
		put_command_page(command);
	else
		return report_error(
			error_usage("usage: manual names | completion | page [COMMAND]"));
	return report_error(finish_output());
}
