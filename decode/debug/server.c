/* A row of the table below answers each request. One that has no row gets the empty reply. */
#include "decode/debug/server.h"

#include <inttypes.h>

#include "common/text.h"
#include "decode/debug/frames.h"
#include "decode/debug/transfers.h"
#include "decode/debug/wire.h"
#include "decode/isa/instruction.h"

#define MOST_BREAKPOINTS 65536
#define LONGEST_READ (4 * KIB)

#define BAD_REQUEST "E01"
#define NOT_KNOWN "E02"
#define REFUSED "E03"

/* gdb's own numbers, where they are not Linux's. */
enum {
	GDB_NO_SIGNAL = 0,
	GDB_SIGINT = 2,
	GDB_SIGTRAP = 5,
	LINUX_SIGBUS = 7,
	GDB_SIGBUS = 10,
	GDB_SIGSYS = 12,
	LINUX_SIGSYS = 31,
};

struct shown_thread {
	struct frames frames;
	uint64_t stop; /* the count of stops when those were laid out */
};

struct server {
	struct replay *replay;
	struct wire wire;
	struct packer reply;
	struct open_files files;
	struct unwinder unwinder;
	ARRAY(struct shown_thread) threads; /* by index */
	uint64_t stops;
	const struct thread *inspected;
	const struct thread *resumed;  /* NULL for all */
	const struct thread *selected; /* the one that the user is likely to be looking at */
	bool is_over;
};

static struct error *say(struct server *server, const char *text)
{
	put_text(&server->reply, "%s", text);
	return NULL;
}

/* 0 and -1 give NULL. False for a thread that is not there. */
static bool take_thread(const struct server *server, const char **request,
			const struct thread **thread)
{
	uint64_t number = 0;

	*thread = NULL;
	if (!take_word(request, "-1") && !take_number(request, &number))
		return false;
	array_for_each (each, &server->replay->threads)
		if (thread_number(*each) == number && replay_has_thread(server->replay, *each))
			*thread = *each;
	return *thread || !number;
}

/* NULL in `*frames` if the thread has yet to run an instruction. */
static struct error *frames_of(struct server *server, const struct thread *thread,
			       const struct frames **frames)
{
	struct replay *replay = server->replay;

	TRY_ALLOC(array_extend(&server->threads, (size_t)thread->index + 1));
	struct shown_thread *shown = &server->threads.items[thread->index];
	struct point point;
	struct stopped_thread stopped;

	*frames = &shown->frames;
	if (shown->stop == server->stops)
		return NULL;
	TRY(replay_point_of(replay, thread, &point));
	if (point.step == NO_STEP) {
		*frames = NULL;
		return NULL;
	}
	TRY(steps_get(replay->steps, point.step, &stopped.step));
	stopped.pc = stopped.step->address + (uint64_t)point.nth * A64_SIZE;
	stopped.copy = point.step == replay->crash_step && replay->now.step == point.step
			       ? replay->crash.copy
			       : NULL;
	TRY(frames_lay_out(&shown->frames, &replay->program, &server->unwinder, &stopped));
	shown->stop = server->stops;
	return NULL;
}

static int signal_of(const struct replay *replay)
{
	int number = replay->crash.signal ? replay->crash.signal->number : GDB_NO_SIGNAL;

	switch (replay->stop.reason) {
	case STOP_CRASH:
		return number == LINUX_SIGBUS   ? GDB_SIGBUS
		       : number == LINUX_SIGSYS ? GDB_SIGSYS
						: number;
	case STOP_GAP:
		return GDB_NO_SIGNAL;
	case STOP_INTERRUPTED:
		return GDB_SIGINT;
	default:
		return GDB_SIGTRAP;
	}
}

static struct error *tell_stop(struct server *server, const char *request __attribute__((unused)))
{
	const struct stop *stop = &server->replay->stop;

	server->inspected = server->selected = stop->thread;
	put_text(&server->reply, "T%02xthread:%" PRIx64 ";", signal_of(server->replay),
		 thread_number(stop->thread));
	if (stop->reason == STOP_END)
		return say(server, stop->went_back ? "replaylog:begin;" : "replaylog:end;");
	return stop->reason == STOP_LIBRARIES ? say(server, "library:;") : NULL;
}

static struct error *print_line(struct server *server, const char *line)
{
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	TRY_ALLOC(out);
	fputs("cstrace: ", out);
	print_safely(out, line);
	fputc('\n', out);
	TRY_ALLOC(fclose(out) == 0);
	put_text(&server->reply, "O");
	put_hex(&server->reply, text, size);
	return wire_send(&server->wire, &server->reply);
}

static bool is_interrupted(void *wire)
{
	return wire_is_interrupted(wire);
}

static struct error *resume(struct server *server, bool goes_back, bool is_step,
			    const struct thread *thread)
{
	struct replay *replay = server->replay;

	TRY(replay_move(replay, &(struct move){ goes_back, is_step,
						thread
							?: is_step ? server->selected
								   : NULL,
						is_interrupted, &server->wire }));
	server->stops++;
	if (*replay->stop.line)
		TRY(print_line(server, replay->stop.line));
	return tell_stop(server, "");
}

static struct error *go_back(struct server *server, const char *request)
{
	if (!*request || request[1] || !strchr("sc", *request))
		return say(server, BAD_REQUEST);
	return resume(server, true, *request == 's', server->resumed);
}

/* The first action that steps counts, or else the first of all. A signal cannot be given. */
static struct error *go_on(struct server *server, const char *request)
{
	const struct thread *chosen = NULL, *thread;
	bool is_step = false, runs_all = false;
	size_t actions = 0;
	uint64_t signal;

	for (; take_word(&request, ";"); actions++) {
		char action = *request;

		request += action != '\0';
		thread = NULL;
		if (!action || !strchr("cCsS", action) ||
		    (strchr("CS", action) && !take_number(&request, &signal)) ||
		    (take_word(&request, ":") && !take_thread(server, &request, &thread)))
			return say(server, BAD_REQUEST);
		runs_all |= !thread || actions;
		if (!actions || (!is_step && strchr("sS", action))) {
			chosen = thread;
			is_step = strchr("sS", action);
		}
	}
	if (*request || !actions)
		return say(server, BAD_REQUEST);
	return resume(server, false, is_step, runs_all && !is_step ? NULL : chosen);
}

static struct error *step_plainly(struct server *server, const char *request)
{
	return *request ? say(server, REFUSED) : resume(server, false, true, server->resumed);
}

static struct error *run_plainly(struct server *server, const char *request)
{
	return *request ? say(server, REFUSED) : resume(server, false, false, server->resumed);
}

static struct error *choose_thread(struct server *server, const char *request)
{
	bool is_inspected = take_word(&request, "g");
	const struct thread *thread;

	if ((!is_inspected && !take_word(&request, "c")) ||
	    !take_thread(server, &request, &thread) || *request)
		return say(server, BAD_REQUEST);
	if (is_inspected)
		server->inspected = thread ?: server->replay->stop.thread;
	else
		server->resumed = thread;
	return say(server, "OK");
}

/* gdb asks this as the user turns to a thread, and may not name it when it then steps back. */
static struct error *check_thread(struct server *server, const char *request)
{
	const struct thread *thread;

	if (!take_thread(server, &request, &thread) || !thread || *request)
		return say(server, BAD_REQUEST);
	server->selected = thread;
	return say(server, "OK");
}

static struct error *tell_thread(struct server *server, const char *request)
{
	if (!*request)
		put_text(&server->reply, "QC%" PRIx64, thread_number(server->inspected));
	return NULL;
}

static struct error *read_registers(struct server *server, const char *request)
{
	const struct frames *frames;

	if (*request)
		return say(server, BAD_REQUEST);
	TRY(frames_of(server, server->inspected, &frames));
	for (int i = 0; i < REGISTER_COUNT; i++) {
		if (frames && frames->registers.known >> i & 1)
			put_hex(&server->reply, &frames->registers.values[i], sizeof(uint64_t));
		else
			put_text(&server->reply, "xxxxxxxxxxxxxxxx");
	}
	return say(server, "xxxxxxxx");
}

static struct error *read_memory(struct server *server, const char *request)
{
	const struct frames *frames;
	uint8_t stack[LONGEST_READ];
	uint64_t address, size;
	struct reader code;

	if (!take_number(&request, &address) || !take_word(&request, ",") ||
	    !take_number(&request, &size) || *request || !size)
		return say(server, BAD_REQUEST);
	size = MIN(size, sizeof stack);
	TRY(program_read(&server->replay->program, address, &code));
	put_hex(&server->reply, code.next, MIN(size, reader_left(&code)));
	if (server->reply.size)
		return NULL;
	TRY(frames_of(server, server->inspected, &frames));
	put_hex(&server->reply, stack, frames ? frames_read(frames, address, stack, size) : 0);
	return server->reply.size ? NULL : say(server, NOT_KNOWN);
}

/* Kinds 0 and 1 are breakpoints. The others watch data, which the trace does not have. */
static struct error *change_breakpoint(struct server *server, const char *request, bool is_added)
{
	struct map *breakpoints = &server->replay->breakpoints;
	uint64_t kind, address;

	if (!take_number(&request, &kind) || !take_word(&request, ",") ||
	    !take_number(&request, &address) || !take_word(&request, ","))
		return say(server, BAD_REQUEST);
	if (kind > 1 || (is_added && breakpoints->count >= MOST_BREAKPOINTS))
		return say(server, REFUSED);
	if (is_added)
		TRY_ALLOC(map_add(breakpoints, address));
	else
		map_remove(breakpoints, address);
	return say(server, "OK");
}

static struct error *add_breakpoint(struct server *server, const char *request)
{
	return change_breakpoint(server, request, true);
}

static struct error *remove_breakpoint(struct server *server, const char *request)
{
	return change_breakpoint(server, request, false);
}

static struct error *tell_features(struct server *server,
				   const char *request __attribute__((unused)))
{
	put_text(&server->reply, "PacketSize=%llx;", LONGEST_PACKET);
	return say(server, "QStartNoAckMode+;ReverseStep+;ReverseContinue+;vContSupported+;"
			   "qXfer:features:read+;qXfer:threads:read+;qXfer:exec-file:read+;"
			   "qXfer:libraries:read+;qXfer:libraries-svr4:read+");
}

static struct error *tell_offsets(struct server *server,
				  const char *request __attribute__((unused)))
{
	const struct object *executable = server->replay->program.objects.items;

	if (executable->bias && executable->elf.segments.count)
		put_text(&server->reply, "TextSeg=%" PRIx64,
			 executable->bias + executable->elf.segments.items->address);
	return NULL;
}

static struct error *stop_acknowledging(struct server *server,
					const char *request __attribute__((unused)))
{
	server->wire.has_no_acks = true;
	return say(server, "OK");
}

static struct error *leave(struct server *server, const char *request __attribute__((unused)))
{
	server->is_over = true;
	return say(server, "OK");
}

static struct error *transfer(struct server *server, const char *request)
{
	return answer_transfer(server->replay, request, &server->reply);
}

static struct error *use_file(struct server *server, const char *request)
{
	return answer_file(&server->replay->program, &server->files, request, &server->reply);
}

/* By how a request starts: a function for the rest of it, or a fixed reply. */
static const struct {
	const char *start;
	struct error *(*answer)(struct server *server, const char *rest);
	const char *reply;
} requests[] = {
	{ "?", tell_stop, NULL },
	{ "b", go_back, NULL },
	{ "c", run_plainly, NULL },
	{ "s", step_plainly, NULL },
	{ "vCont?", NULL, "vCont;c;C;s;S" },
	{ "vCont", go_on, NULL },
	{ "g", read_registers, NULL },
	{ "m", read_memory, NULL },
	{ "H", choose_thread, NULL },
	{ "T", check_thread, NULL },
	{ "qC", tell_thread, NULL },
	{ "Z", add_breakpoint, NULL },
	{ "z", remove_breakpoint, NULL },
	{ "qSupported", tell_features, NULL },
	{ "qOffsets", tell_offsets, NULL },
	{ "qAttached", NULL, "0" },
	{ "QStartNoAckMode", stop_acknowledging, NULL },
	{ "qXfer:", transfer, NULL },
	{ "vFile:", use_file, NULL },
	{ "G", NULL, REFUSED },
	{ "P", NULL, REFUSED },
	{ "M", NULL, REFUSED },
	{ "X", NULL, REFUSED },
	{ "D", leave, NULL },
	{ "k", leave, NULL },
	{ "vKill", leave, NULL },
};

static struct error *answer(struct server *server, const char *request)
{
	for (size_t i = 0; i < COUNT_OF(requests); i++)
		if (take_word(&request, requests[i].start))
			return requests[i].answer ? requests[i].answer(server, request)
						  : say(server, requests[i].reply);
	return NULL;
}

static void free_server(struct server *server)
{
	array_for_each (thread, &server->threads)
		frames_free(&thread->frames);
	array_free(&server->threads);
	unwinder_free(&server->unwinder);
	open_files_free(&server->files);
	packer_free(&server->reply);
	wire_free(&server->wire);
}

struct error *serve_gdb(struct replay *replay, int in, int out)
{
	CLEANUP(free_server)
	struct server server = { replay,
				 { .in = in, .out = out },
				 .stops = 1,
				 .inspected = replay->stop.thread,
				 .selected = replay->stop.thread };
	const char *request;

	while (!server.is_over) {
		TRY(wire_receive(&server.wire, &request));
		if (!request)
			break;
		TRY(answer(&server, request));
		TRY(wire_send(&server.wire, &server.reply));
	}
	return NULL;
}
