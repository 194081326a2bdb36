/* cstrace list: the CPUs, trace units, links and sinks of this machine. */
#include "capture/board_file/load.h"
#include "capture/topology/show.h"
#include "cli/board/leftovers.h"
#include "cli/command.h"

struct settings {
	bool json, dot;
	const char *board;
};

static const struct option_spec options[] = {
	{ .name = "json",
	  .offset = offsetof(struct settings, json),
	  .help = "write one JSON object" },
	{ .name = "dot",
	  .offset = offsetof(struct settings, dot),
	  .help = "write a graph for Graphviz" },
	{ "board", 0, OPTION_STRING, offsetof(struct settings, board), "FILE",
	  "show the board that doctor --save saved, and not this machine", NULL },
	{ 0 },
};

static struct error *list(const struct settings *settings)
{
	AUTO_SAVED_BOARD struct saved_board board = { 0 };
	AUTO_TOPOLOGY struct topology *topology = NULL;

	if (settings->board)
		TRY(saved_board_open(settings->board, &board));
	else
		restore_leftovers();
	TRY(topology_read(board.root.text, &topology));
	if (settings->json)
		topology_show_json(stdout, topology);
	else if (settings->dot)
		topology_show_dot(stdout, topology);
	else
		TRY(topology_show_text(stdout, topology));
	return finish_output();
}

static int run(const struct command *command, char **arguments)
{
	struct settings settings = { 0 };

	command_parse(command, arguments, &settings);
	if (arguments[0])
		return report_error(
			error_usage("list takes no operand, but got '%s'", arguments[0]));
	if (settings.json && settings.dot)
		return report_error(error_usage("give --json or --dot, not both"));
	return report_error(list(&settings));
}

static const struct command command = {
	.name = "list",
	.place = 10,
	.synopsis = "[--json | --dot] [--board FILE]",
	.summary = "show the CPUs, trace units, links and sinks",
	.description =
		"Shows each CPU and whether it can be traced, what its trace unit can do, and the\n"
		"path from it to each sink. If a recorder was killed, it first restores what that\n"
		"left on.",
	.examples = "# what can be traced here?\n"
		    "cstrace list\n"
		    "# draw the trace paths\n"
		    "cstrace list --dot | dot -Tsvg > coresight.svg\n",
	.options = (const struct option_group[]){ { "Options", options, 0 }, { 0 } },
	.run = run,
};
REGISTER_COMMAND(command);
