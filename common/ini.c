/* Debian's inih keeps its settings in variables, which a program that links libcstrace shares. */
#include "common/ini.h"

#include <pthread.h>

struct settings {
	bool multiline, inline_comments, stack, stop_on_error;
	int line_size;
};

static struct settings exchange(struct settings wanted)
{
	struct settings old = { ini_allow_multiline, ini_allow_inline_comments, ini_use_stack,
				ini_stop_on_first_error, ini_initial_alloc };

	ini_allow_multiline = wanted.multiline;
	ini_allow_inline_comments = wanted.inline_comments;
	ini_use_stack = wanted.stack;
	ini_stop_on_first_error = wanted.stop_on_error;
	ini_initial_alloc = wanted.line_size;
	return old;
}

int ini_parse_lines(ini_reader reader, void *stream, size_t longest_line, ini_handler handler,
		    void *user)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	struct settings old = exchange((struct settings){
		.stop_on_error = true, .line_size = (int)(longest_line + sizeof "\r\n") });
	int bad_line = ini_parse_stream(reader, stream, handler, user);

	exchange(old);
	pthread_mutex_unlock(&lock);
	return bad_line;
}
