/* Traces the self-test's loop in a session, as a recording would. */
#include "capture/doctor/trial.h"

#include <sched.h>
#include <signal.h>

#include "capture/failure.h"
#include "capture/session/session.h"

/* Small enough for the smallest ETF. */
#define ROUNDS 4
#define CALLS_IN_A_ROUND 50
#define NAP_US 200

static __attribute__((noinline)) void landmark(void)
{
	__asm__ volatile("");
}

/* A call through a pointer puts its target in the trace; a nap brings a context and a timestamp. */
static void run_loop(void)
{
	void (*volatile call)(void) = landmark;

	for (int round = 0; round < ROUNDS; round++) {
		for (int i = 0; i < CALLS_IN_A_ROUND; i++)
			call();
		usleep(NAP_US);
	}
}

static struct error *take_chunk(void *taker, const struct trace_chunk *chunk)
{
	struct trial *trial = taker;

	return evidence_add(&trial->evidence, &trial->expected, chunk->bytes, chunk->size,
			    chunk->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
}

/* A kernel that allots trace IDs as it goes tells each in a record, which comes before the chunks.
 */
static struct error *take_record(void *taker, const struct record *record)
{
	struct trial *trial = taker;
	const uint64_t *word = (const uint64_t *)(record->header + 1);

	if (record->header->type == PERF_RECORD_AUX_OUTPUT_HW_ID)
		trial->expected.trace_id = (int)(*word & CS_ETM_TRACE_ID_MASK);
	return NULL;
}

static struct error *capture_loop(struct session *session, struct trial *trial)
{
	/* What a recording would tell its decoder. */
	const uint64_t *words = backend_description(session->backend)->sources.items[0].words;
	const struct capture_output output = { .record = take_record,
					       .chunk = take_chunk,
					       .taker = trial };

	trial->expected = (struct expectation){
		.format = etm4_format_of(words[CS_ETM4_IDR0], words[CS_ETM4_IDR1],
					 words[CS_ETM4_IDR2], words[CS_ETM4_IDR8],
					 words[CS_ETE_DEVARCH]),
		.trace_id = (int)(words[CS_ETM4_TRACEIDR] & CS_ETM_TRACE_ID_MASK),
		.tid = gettid(),
		.address = (uintptr_t)landmark,
	};
	TRY(session_connect(session, output));
	TRY(session_start(session));
	run_loop();
	TRY(session_end(session));
	return session_poll(session);
}

static struct error *trace_here(const struct topology *topology, const struct cpu *cpu,
				const struct sink *sink, struct trial *trial)
{
	struct trace_request request = {
		.scope = rights_probe().whole_cpus ? SCOPE_CPUS : SCOPE_THREAD,
		.pinned = true,
		.sink = sink->name,
	};
	CLEANUP(notes_free) struct notes notes = { 0 };
	const struct session_setup setup = { "cstrace doctor", &notes, .target = gettid() };
	struct session session = { 0 };

	cpu_list_add(&request.cpus, cpu->number);

	struct error *error = session_plan(&session, topology, &request);

	error = error ?: session_open(&session, &setup);
	error = error ?: capture_loop(&session, trial);
	return error_first(error, session_close(&session));
}

struct error *trial_run(const struct topology *topology, const struct cpu *cpu,
			const struct sink *sink, struct trial *trial)
{
	cpu_set_t before, only;
	sigset_t all, unblocked;

	CPU_ZERO(&only);
	CPU_SET(cpu->number, &only);
	if (sched_getaffinity(0, sizeof before, &before) != 0 ||
	    sched_setaffinity(0, sizeof only, &only) != 0)
		return error_errno("cannot run on that CPU");
	/* Ctrl-C waits the few milliseconds until the board is restored. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &unblocked);
	struct error *error = trace_here(topology, cpu, sink, trial);

	pthread_sigmask(SIG_SETMASK, &unblocked, NULL);
	if (sched_setaffinity(0, sizeof before, &before) != 0)
		return error_first(error, error_errno("cannot leave that CPU"));
	return error;
}
