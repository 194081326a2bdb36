/*
 * A round reads the clock, calls one landmark, makes a system call, calls another landmark, and
 * reads the clock again. A call through a pointer puts its target in the trace, and an exception
 * brings a timestamp. So one that lies between the landmarks was taken between the readings.
 */
#include "capture/session/clock.h"

#include <sys/syscall.h>

#include "capture/backend/aside.h"
#include "common/etm4.h"
#include "common/frames.h"

/* The first is slow, and an interrupt may fall into any other. */
#define ROUNDS 8

struct experiment {
	struct etm4_format format;
	struct clock_sample rounds[ROUNDS];
	size_t seen; /* how many rounds have begun in the trace */
	bool in_round;
};

static __attribute__((noinline)) void first_landmark(void)
{
	__asm__ volatile("nop");
}

static __attribute__((noinline)) void second_landmark(void)
{
	__asm__ volatile("nop; nop");
}

static void run_rounds(void *taker)
{
	void (*volatile first)(void) = first_landmark, (*volatile second)(void) = second_landmark;
	struct experiment *experiment = taker;

	for (size_t i = 0; i < ROUNDS; i++) {
		experiment->rounds[i].earliest = capture_now();
		first();
		syscall(SYS_getppid);
		second();
		experiment->rounds[i].latest = capture_now();
	}
}

/* An interrupt at a landmark repeats its address. */
static void read_stream(struct experiment *experiment, const uint8_t *bytes, const uint8_t *end)
{
	struct etm4_parser parser = { etm4_find_sync(bytes, end), end,
				      .format = experiment->format };
	struct etm4_packet packet;

	for (enum etm4_kind kind; parser.next &&
				  (kind = etm4_parse(&parser, &packet)) != ETM4_IS_END &&
				  kind != ETM4_IS_INVALID && kind != ETM4_IS_OVERFLOW;) {
		if (kind == ETM4_IS_ADDRESS && packet.value == (uintptr_t)first_landmark) {
			experiment->seen += !experiment->in_round;
			experiment->in_round = true;
		} else if (kind == ETM4_IS_ADDRESS && packet.value == (uintptr_t)second_landmark) {
			experiment->in_round = false;
		} else if (kind == ETM4_IS_TIMESTAMP && experiment->in_round &&
			   experiment->seen <= ROUNDS &&
			   !experiment->rounds[experiment->seen - 1].ticks) {
			experiment->rounds[experiment->seen - 1].ticks = packet.value;
		}
	}
}

/* The kernel may have chosen the trace ID anew, so every source is searched. */
static struct error *take_chunk(void *taker, const struct trace_chunk *chunk)
{
	const uint8_t *bytes = chunk->bytes;

	if (chunk->flags & PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW) {
		read_stream(taker, bytes, bytes + chunk->size);
		return NULL;
	}
	AUTO_FREE uint8_t *stream = malloc(chunk->size + FRAME_SLACK);
	struct frame_splitter counter = { .id = TRACE_ID_UNSEEN };

	TRY_ALLOC(stream);
	TRY(frames_split(&counter, bytes, chunk->size, chunk->size, NULL, NULL));
	for (int id = TRACE_ID_NULL + 1; id <= TRACE_ID_LAST; id++) {
		struct frame_splitter splitter = { .id = TRACE_ID_UNSEEN };

		if (!counter.dropped[id])
			continue;
		splitter.next[id] = stream;
		TRY(frames_split(&splitter, bytes, chunk->size, chunk->size, NULL, NULL));
		read_stream(taker, stream, splitter.next[id]);
	}
	return NULL;
}

struct clock_sample clock_measure(struct backend *backend)
{
	const uint64_t *words = backend_description(backend)->sources.items->words;
	struct experiment experiment = {
		.format = etm4_format_of(words[CS_ETM4_IDR0], words[CS_ETM4_IDR1],
					 words[CS_ETM4_IDR2], words[CS_ETM4_IDR8],
					 words[CS_ETE_DEVARCH]),
	};
	struct clock_sample best = { .latest = UNKNOWN_TIME };

	error_free(backend_trace_aside(
		backend, run_rounds,
		&(struct capture_output){ .chunk = take_chunk, .taker = &experiment }));
	/* With a round missing, nothing tells which is which. */
	if (experiment.seen != ROUNDS || experiment.in_round)
		return best;
	for (const struct clock_sample *round = experiment.rounds;
	     round < experiment.rounds + ROUNDS; round++)
		if (round->ticks && round->latest - round->earliest < best.latest - best.earliest)
			best = *round;
	return best;
}
