/* Placing the windows in their periods, and turning the trace on and off for them. */
#include "capture/record/windows.h"

#include "common/units.h"

/* Multiples of the golden ratio's fraction, in 16 bits, spread evenly and keep no rhythm. */
#define GOLDEN_STEP 40503
#define GOLDEN_WHOLE 65536

struct error *sampling_parse(const char *text, void *field)
{
	struct sampling *sampling = field;
	char window[32], period[32], extra;

	if (sscanf(text, " %31[^/ ] / %31[^/ ] %c", window, period, &extra) != 2)
		return error_usage("'%s' is not ON/PERIOD, such as 5ms/50ms", text);
	TRY(parse_duration(window, &sampling->window));
	TRY(parse_duration(period, &sampling->period));
	if (!sampling->window || sampling->window >= sampling->period)
		return error_usage("in '%s', ON (%s) must be more than 0 and less than PERIOD (%s)",
				   text, format_duration(sampling->window).text,
				   format_duration(sampling->period).text);
	return NULL;
}

/*
 * Each window has another place in its period. At a fixed place, it would see the same phase of a
 * program with a frame rate or a control loop every time.
 */
static uint64_t next_opening(const struct windows *windows)
{
	uint64_t period = windows->sampling.period, slack = period - windows->sampling.window;
	uint64_t number = MAX((windows->opened - windows->origin) / period + 1, windows->count);

	return windows->origin + number * period +
	       slack / GOLDEN_WHOLE * (number * GOLDEN_STEP % GOLDEN_WHOLE);
}

struct error *windows_open(struct windows *windows, struct session *session)
{
	windows->opened = capture_now();
	if (!windows->count++)
		windows->origin = windows->opened;
	windows->is_open = true;
	TRY(session_start(session));
	windows->due = capture_now() + windows->sampling.window;
	return NULL;
}

struct error *windows_end(struct windows *windows, struct session *session)
{
	struct trace_span window = { windows->opened, session->stopped };

	if (!windows->sampling.period || !windows->is_open)
		return NULL;
	windows->is_open = false;
	windows->due = next_opening(windows);
	return session_add_entry(session, TRAILER_WINDOW, window.to, &window, sizeof window);
}

struct error *windows_follow(struct windows *windows, struct session *session)
{
	if (windows_time_left(windows))
		return NULL;
	if (!windows->is_open)
		return windows_open(windows, session);
	TRY(session_stop(session));
	return windows_end(windows, session);
}

uint64_t windows_time_left(const struct windows *windows)
{
	uint64_t now = capture_now();

	return windows->sampling.period ? windows->due - MIN(now, windows->due) : UNKNOWN_TIME;
}
