/* cstrace doctor: can this board trace, and if not, what to do. */
#include "capture/doctor/doctor.h"

#include "capture/board_file/load.h"
#include "capture/board_file/save.h"
#include "cli/board/leftovers.h"
#include "cli/command.h"

struct settings {
	bool json, self_test;
	const char *save, *board;
};

static const struct option_spec options[] = {
	{ .name = "json",
	  .offset = offsetof(struct settings, json),
	  .help = "write one JSON object" },
	{ .name = "self-test",
	  .offset = offsetof(struct settings, self_test),
	  .help = "also trace a tiny loop on each CPU into each sink, and check what arrives" },
	{ "save", 0, OPTION_STRING, offsetof(struct settings, save), "FILE",
	  "run the self-test, and save all that describes this board's trace hardware", NULL },
	{ "board", 0, OPTION_STRING, offsetof(struct settings, board), "FILE",
	  "examine the board that --save saved, and not this machine", NULL },
	{ 0 },
};

static struct error *examine(const struct settings *settings, bool *is_good)
{
	AUTO_SAVED_BOARD struct saved_board board = { 0 };
	AUTO_TOPOLOGY struct topology *topology = NULL;
	AUTO_DIAGNOSIS struct diagnosis diagnosis = { 0 };

	if (settings->self_test)
		restore_leftovers();
	if (settings->board)
		TRY(saved_board_open(settings->board, &board));
	TRY(topology_read(board.root.text, &topology));
	TRY(doctor_examine(topology, &diagnosis));
	if (settings->board)
		TRY(saved_board_self_test(&board, &diagnosis));
	if (settings->self_test)
		TRY(doctor_self_test(topology, &diagnosis));
	(settings->json ? diagnosis_show_json : diagnosis_show_text)(stdout, &diagnosis, topology);
	*is_good = diagnosis_is_good(&diagnosis);
	TRY(finish_output());
	return settings->save ? board_file_save(settings->save, topology, &diagnosis) : NULL;
}

static int run(const struct command *command, char **arguments)
{
	struct settings settings = { 0 };
	bool is_good = false;

	command_parse(command, arguments, &settings);
	if (arguments[0])
		return report_error(
			error_usage("doctor takes no operand, but got '%s'", arguments[0]));
	settings.self_test |= settings.save != NULL;
	if (settings.board && settings.self_test)
		return report_error(error_usage(
			"--self-test and --save need the board itself; --board shows the self-test that was saved"));
	int status = report_error(examine(&settings, &is_good));

	return status || is_good ? status : STATUS_FAILED;
}

static const struct command command = {
	.name = "doctor",
	.place = 20,
	.synopsis = "[--json] [--self-test] [--save FILE | --board FILE]",
	.summary = "say whether this board can trace, and if not, what to do",
	.description =
		"Checks the kernel, the device tree, the CPUs, the sinks and this user's rights,\n"
		"and gives a verdict and a fix for each. The exit status is 1 if any verdict is\n"
		"an error. Without --self-test it changes nothing.",
	.examples = "# why does recording fail?\n"
		    "sudo cstrace doctor\n"
		    "# does trace really arrive from each CPU?\n"
		    "sudo cstrace doctor --self-test\n"
		    "# for a bug report; it holds none of your programs or data\n"
		    "sudo cstrace doctor --save board.tar.gz\n",
	.options = (const struct option_group[]){ { "Options", options, 0 }, { 0 } },
	.run = run,
};
REGISTER_COMMAND(command);
