/* The user's ssh as a child, and the talk with the board through its input and output. */
#include "capture/remote/ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "capture/failure.h"
#include "capture/output.h"
#include "capture/remote/bootstrap.h"
#include "capture/remote/outlet.h"
#include "capture/session/signals.h"
#include "capture/writer/recording_files.h"
#include "common/file.h"
#include "common/replay.h"
#include "common/text.h"

#define SSH_FAILED 255
#define UPLOAD_LOOK_PERIOD NS_PER_MS
#define SIGNALS_TO_GIVE_UP 3

struct connection {
	const struct ssh_setup *setup;
	struct bootstrap bootstrap;
	struct signals signals;
	int signal_count;
	int pid, to_board, from_board;
	bool has_ended; /* nothing more will come */

	struct greeting greeting;
	struct recording_files files;
	struct replay replay;
};

/*
 * Ctrl-C at the terminal reaches ssh too, which must live to bring the recording's end. It keeps
 * the terminal, to ask for a password, so it is given those signals blocked.
 */
static int spawn(struct connection *connection, int input, int output)
{
	const char *arguments[] = { "ssh", "-T", connection->setup->host,
				    connection->bootstrap.command, NULL };
	sigset_t blocked = connection->signals.original_mask;
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;

	sigaddset(&blocked, SIGINT);
	sigaddset(&blocked, SIGQUIT);
	sigaddset(&blocked, SIGHUP);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &blocked);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);

	int failure = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) ?:
		      posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ?:
		      posix_spawnp(&connection->pid, *arguments, &actions, &attributes,
				   (char *const *)arguments, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

static struct error *start_ssh(struct connection *connection)
{
	AUTO_CLOSE int input = -1, output = -1;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno("cannot make a pipe");
	input = ends[0];
	connection->to_board = ends[1];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return error_errno("cannot make a pipe");
	connection->from_board = ends[0];
	output = ends[1];
	fcntl(connection->to_board, F_SETFL, O_NONBLOCK);
	fcntl(connection->from_board, F_SETFL, O_NONBLOCK);
	errno = spawn(connection, input, output);
	return errno ? error_errno("cannot run ssh") : NULL;
}

/* Waits for the board's bytes, a signal, or `time`. */
static struct error *receive(struct connection *connection, uint64_t time, void *bytes,
			     size_t *size)
{
	bool child_changed;

	TRY(signals_wait(&connection->signals, time, connection->from_board, &child_changed));

	ssize_t got = read(connection->from_board, bytes, *size);

	if (got < 0 && errno != EAGAIN)
		return error_errno("cannot read from ssh");
	connection->has_ended = got == 0;
	*size = MAX(got, 0);
	return NULL;
}

static struct error *check_not_interrupted(const struct connection *connection)
{
	return connection->signals.ending ? error_new("interrupted before the recording began")
					  : NULL;
}

/* What a login script prints is shown as ssh would show it. */
static struct error *await_greeting(struct connection *connection)
{
	char line[256];

	for (size_t length = 0; !connection->has_ended;) {
		size_t got = 1;

		TRY(receive(connection, UNKNOWN_TIME, line + length, &got));
		TRY(check_not_interrupted(connection));
		length += got;
		if (!got || (line[length - 1] != '\n' && length < sizeof line - 1))
			continue;
		line[length] = '\0';
		if (greeting_parse(line, &connection->greeting))
			return NULL;
		if (length > 1)
			print_lines_safely(stderr, line);
		length = 0;
	}
	return error_new("cannot start a shell on %s through ssh", connection->setup->host);
}

static struct error *upload(struct connection *connection)
{
	const struct bootstrap *bootstrap = &connection->bootstrap;
	bool child_changed;

	for (size_t done = 0; done < bootstrap->program_size;) {
		ssize_t put = write(connection->to_board, bootstrap->program + done,
				    bootstrap->program_size - done);

		if (put < 0 && errno != EAGAIN)
			return error_errno("cannot send cstrace to %s", connection->setup->host);
		done += MAX(put, 0);
		TRY(signals_wait(&connection->signals, UPLOAD_LOOK_PERIOD, -1, &child_changed));
		TRY(check_not_interrupted(connection));
	}
	return NULL;
}

static struct error *pass_signal_on(struct connection *connection, uint64_t *last_beat)
{
	uint8_t signal = connection->signals.ending;

	if (!connection->replay.offset)
		return check_not_interrupted(connection);
	if (!signal && capture_now() - *last_beat < HOST_BEAT_PERIOD)
		return NULL;
	if (signal && ++connection->signal_count == SIGNALS_TO_GIVE_UP)
		return error_new("gave up waiting for %s", connection->setup->host);
	connection->signals.ending = 0;
	*last_beat = capture_now();
	/* If ssh has gone, the end of its output tells. */
	error_free(file_write(connection->to_board, "ssh", &signal, sizeof signal));
	return NULL;
}

static struct error *take_stream(struct connection *connection)
{
	AUTO_FREE void *bytes = malloc(STREAM_LARGEST_FRAME);
	uint64_t last_beat = 0;

	TRY_ALLOC(bytes);
	while (!connection->has_ended) {
		size_t size = STREAM_LARGEST_FRAME;

		TRY(receive(connection, HOST_BEAT_PERIOD, bytes, &size));
		TRY(replay_feed(&connection->replay, bytes, size));
		if (!connection->setup->output)
			TRY(file_write(STDOUT_FILENO, "to standard output", bytes, size));
		TRY(pass_signal_on(connection, &last_beat));
	}
	return NULL;
}

/* Only now, so that an attempt that fails does not displace the last recording. */
static struct error *create_files(void *context, struct named_file *file, struct named_file *part)
{
	struct connection *connection = context;

	TRY(recording_files_create(connection->setup->output, &connection->files));
	*file = connection->files.file;
	*part = connection->files.spool;
	return NULL;
}

static struct error *talk(struct connection *connection)
{
	const struct ssh_setup *setup = connection->setup;
	const char *machine = connection->greeting.machine;

	TRY(setup->output ? recording_files_check(setup->output) : outlet_check());
	TRY(bootstrap_make(setup->arguments, setup->sudo, &connection->bootstrap));
	TRY(signals_take(&connection->signals));
	TRY(start_ssh(connection));
	TRY(await_greeting(connection));
	if (strcmp(machine, "aarch64") != 0 && strcmp(machine, "armv8l") != 0)
		return error_new("%s is %s, and cstrace records only on AArch64", setup->host,
				 machine);
	if (connection->greeting.wants_program)
		TRY(upload(connection));
	return take_stream(connection);
}

/* Without its connection, the board's cstrace ends the command and restores the board. */
static int hang_up(struct connection *connection)
{
	int status = 0;

	if (connection->pid && !connection->has_ended)
		kill(connection->pid, SIGTERM);
	close_descriptor(&connection->from_board);
	if (connection->pid)
		TEMP_FAILURE_RETRY(waitpid(connection->pid, &status, 0));
	close_descriptor(&connection->to_board);
	return WIFEXITED(status) ? WEXITSTATUS(status) : SSH_FAILED;
}

struct error *ssh_record(const struct ssh_setup *setup, struct ssh_outcome *outcome)
{
	struct connection connection = {
		.setup = setup,
		.to_board = -1,
		.from_board = -1,
		.replay = { setup->host, setup->output ? create_files : NULL, &connection,
			    setup->output ? STDOUT_FILENO : STDERR_FILENO },
	};
	const struct replay *replay = &connection.replay;
	struct error *error = talk(&connection);

	*outcome = (struct ssh_outcome){ hang_up(&connection), replay->offset > 0,
					 replay->has_recording, connection.greeting.is_root };
	if (!error && !replay->is_whole && (replay->has_recording || outcome->status == SSH_FAILED))
		error = error_new("the connection to %s ended before the recording did",
				  setup->host);
	if (error && connection.files.file.name && !replay->is_whole)
		error = recording_files_hint(error, setup->output);
	error = error_first(error, recording_files_close(&connection.files, replay->is_whole));
	replay_free(&connection.replay);
	bootstrap_free(&connection.bootstrap);
	signals_give_back(&connection.signals);
	return error;
}
