/* Finding the board's program, and wording the script. */
#include "capture/remote/bootstrap.h"

#include <libgen.h>
#include <zlib.h>

#include "common/file.h"
#include "common/text.h"

#define THIS_PROGRAM "/proc/self/exe"
#define LARGEST_PROGRAM (256 * MIB)
#define GREETING "cstrace-board"

/*
 * It takes the version, the size, and the words before the program. A version's folder appears in
 * one step, and replaces the others, since a board has little disk.
 */
#define SCRIPT                                                                                     \
	"all=\"${XDG_CACHE_HOME:-$HOME/.cache}/cstrace/board\"; ours=\"$all/%s-%08lx\"; "          \
	"new=\"$ours/new.$$\"; size=%zu; "                                                         \
	"if [ -x \"$ours/cstrace\" ]; then state=has; else state=wants; fi; "                      \
	"echo; echo " GREETING " \"$(id -u)\" \"$(uname -m)\" $state; "                            \
	"if [ $state = wants ]; then "                                                             \
	"for old in \"$all\"/*; do [ \"$old\" = \"$ours\" ] || rm -rf \"$old\"; done; "            \
	"mkdir -p \"$ours\" && head -c $size >\"$new\" && [ $(wc -c <\"$new\") = $size ] && "      \
	"chmod 755 \"$new\" && mv \"$new\" \"$ours/cstrace\" || "                                  \
	"{ rm -f \"$new\"; echo \"cstrace: cannot put cstrace in $all on the board\" >&2; "        \
	"exit 125; }; fi; "                                                                        \
	"exec %s\"$ours/cstrace\" \"$@\""

#ifdef CSTRACE_HOST

static struct error *read_program(struct bootstrap *bootstrap)
{
	/* As it is built, and as it is installed. */
	static const char *const places[] = { "aarch64", "../libexec/cstrace/aarch64" };
	AUTO_FREE char *self = realpath(THIS_PROGRAM, NULL);

	if (!self)
		return error_errno("cannot read " THIS_PROGRAM);

	const char *folder = dirname(self);

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		AUTO_FREE char *path = text_format("%s/%s/cstrace", folder, places[i]);

		TRY_ALLOC(path);
		if (access(path, F_OK) == 0)
			return file_read_all(path, LARGEST_PROGRAM, &bootstrap->program,
					     &bootstrap->program_size);
	}
	return error_hint(error_new("the board's cstrace is neither in %s/%s nor in %s/%s", folder,
				    places[0], folder, places[1]),
			  "try: make board, and make install again if you installed");
}

#else

static struct error *read_program(struct bootstrap *bootstrap)
{
	return file_read_all(THIS_PROGRAM, LARGEST_PROGRAM, &bootstrap->program,
			     &bootstrap->program_size);
}

#endif

/* The backslash stands outside the quotes for fish, and the exclamation mark for csh. */
static void print_quoted(FILE *out, const char *word)
{
	fputs(" '", out);
	for (; *word; word++)
		fprintf(out, strchr("'\\!", *word) ? "'\\%c'" : "%c", *word);
	fputc('\'', out);
}

struct error *bootstrap_make(char *const *arguments, bool sudo, struct bootstrap *bootstrap)
{
	TRY(read_program(bootstrap));

	AUTO_FREE char *script =
		text_format(SCRIPT, CSTRACE_VERSION,
			    crc32_z(0, (const Bytef *)bootstrap->program, bootstrap->program_size),
			    bootstrap->program_size, sudo ? "sudo -n " : "");
	size_t size;

	TRY_ALLOC(script);

	FILE *out = open_memstream(&bootstrap->command, &size);

	TRY_ALLOC(out);
	fputs("exec sh -c", out);
	print_quoted(out, script);
	print_quoted(out, "cstrace");
	while (*arguments)
		print_quoted(out, *arguments++);
	TRY_ALLOC(fclose(out) == 0);
	return NULL;
}

bool greeting_parse(const char *line, struct greeting *greeting)
{
	char user[16], state[8];

	if (sscanf(line, GREETING " %15s %31s %7s", user, greeting->machine, state) != 3)
		return false;
	greeting->is_root = strcmp(user, "0") == 0;
	greeting->wants_program = strcmp(state, "wants") == 0;
	return true;
}

void bootstrap_free(struct bootstrap *bootstrap)
{
	free(bootstrap->program);
	free(bootstrap->command);
}
