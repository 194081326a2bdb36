/* The entry point: finds the command and runs it. */
#include "cli/command.h"

#ifdef CSTRACE_HOST
#include <opencsd/c_api/opencsd_c_api.h>
#endif

static void print_version(void)
{
	printf("cstrace %s\n", CSTRACE_VERSION);
#ifdef CSTRACE_HOST
	printf("OpenCSD %s\n", ocsd_get_version_str());
#else
	puts("built for the board: records only, with no OpenCSD");
#endif
}

static int unknown_command(const char *name)
{
	struct error *error = error_usage("unknown command '%s'", name);

#ifndef CSTRACE_HOST
	error = error_hint(error,
			   "this build is for the board; info, decode, report, export and diff "
			   "run on the host");
#endif
	return report_error(error_hint(error, "try: cstrace --help"));
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_USAGE;
	}
	if (strcmp(argv[1], "--version") == 0) {
		print_version();
		return report_error(finish_output());
	}
	bool help =
		!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help");

	if (help && argc == 2) {
		print_overview(stdout);
		return report_error(finish_output());
	}
	const struct command *command = command_named(argv[1 + help]);

	if (!command)
		return unknown_command(argv[1 + help]);
	if (!help)
		return command->run(command, argv + 2);
	print_command_help(stdout, command);
	return report_error(finish_output());
}
