/* Traces the self-test's loop in a session, as a recording would. */
#include "capture/doctor/trial.h"

#include <dlfcn.h>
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

/* The static program's code is all in one piece. The host's also runs that of its libraries. */
static bool is_own_code(uint64_t address)
{
	extern char __executable_start[], etext[]; /* NOLINT(bugprone-reserved-identifier) */
	Dl_info library;

	return (address >= (uintptr_t)__executable_start && address < (uintptr_t)etext) ||
	       dladdr((void *)(uintptr_t)address, &library);
}

static bool is_other_process(uint32_t tid)
{
	int pid = proc_process_of((int)tid);

	return pid != UNKNOWN_ID && pid != getpid();
}

static struct error *take_chunk(void *taker, const struct trace_chunk *chunk)
{
	struct trial *trial = taker;

	pack_bytes(&trial->bytes, chunk->bytes, chunk->size);
	TRY(packer_check(&trial->bytes));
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
		.is_own_code = is_own_code,
		.is_other_process = is_other_process,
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
