/* Chooses how timestamps become times: by the kernel's word, as measured, or by a fit. */
#include "decode/flow/clock.h"

#include <math.h>

#include "common/advice.h"
#include "common/units.h"
#include "decode/flow/clock/fit.h"

#define BUDGET_TO_LOOK (128 * KIB) /* whether there are timestamps at all */
#define BUDGET_FOR_CHUNKS (512 * KIB)
#define BUDGET_FOR_SWITCHES (2 * MIB)
#define STAMPS_TO_SEEM_STUCK 8
#define ETMCR_TIMESTAMPS (1U << 28)
#define HZ_PER_MHZ 1e6
#define SETTLED_RATE 0.05 /* a fit whose rate may be further off gives estimates */
#define WILD_SHARE 4      /* damage may account for one burst in this many */
#define CHUNK_SLACK (1.0 * NS_PER_MS)

#define describe(clock, ...) snprintf((clock)->description, sizeof(clock)->description, __VA_ARGS__)

static bool can_fit(const struct recording *recording)
{
	return recording->has_times && recording->end > recording->start;
}

static uint64_t survey_budget(const struct recording *recording)
{
	if (!can_fit(recording) || recording->time_conversion.applies)
		return BUDGET_TO_LOOK;
	return sideband_counts(recording->sideband).runs ||
			       sideband_counts(recording->sideband).samples
		       ? BUDGET_FOR_SWITCHES
		       : BUDGET_FOR_CHUNKS;
}

/* The survey reads only ETMv4 and ETE. */
static bool older_source_has_timestamps(const struct recording *recording)
{
	array_for_each (source, &recording->sources)
		if ((source->protocol == PROTOCOL_ETM3 || source->protocol == PROTOCOL_PTM) &&
		    source->etm3.cr & ETMCR_TIMESTAMPS)
			return true;
	return false;
}

static void set_ticks(struct trace_clock *clock)
{
	clock->method = CLOCK_METHOD_TICKS;
	clock->fix = ADVICE_OWN_RECORDER;
	describe(clock, "timestamps order the trace, but nothing in the input ties them to a time");
}

static void set_none(struct trace_clock *clock, const struct recording *recording,
		     const struct bursts *bursts)
{
	bool is_ours = recording_fact(recording, "backend");

	clock->fix = bursts->stamps ? ADVICE_START_COUNTER
		     : is_ours      ? ADVICE_TIMESTAMPS
				    : ADVICE_OWN_RECORDER;
	clock->method = CLOCK_METHOD_NONE;
	describe(clock, "%s, so it is in buffer order",
		 !bursts->stamps    ? "the trace has no timestamps"
		 : !bursts->highest ? "the trace's timestamps are all zero (their counter is off)"
				    : "the trace's timestamps never advance");
}

static void set_method(struct trace_clock *clock, enum clock_method method)
{
	clock->method = method;
	clock->frequency = NS_PER_SECOND / clock->curve->period;
}

/* The system counter, which the timestamps may or may not count. Its period is 0 if unknown. */
static struct error *find_counter(const struct recording *recording, uint64_t ticks,
				  struct clock_curve *counter)
{
	TRY(curve_from_pairs(counter, recording));
	if (!counter->knots.count)
		curve_from_conversion(counter, &recording->time_conversion, ticks);
	return NULL;
}

/* The timestamps are the counter's if that explains the sideband as well as the best fit does. */
static bool is_counter(const struct clock_curve *counter, const struct clock_curve *fitted,
		       const struct evidence *evidence)
{
	size_t misfits = counter->period ? curve_misfits(counter, evidence) : SIZE_MAX;

	return misfits < evidence->constraints.count / 2 + 1 &&
	       misfits <= curve_misfits(fitted, evidence);
}

/* The curve that the clock had is left in `counter`. */
static void use_counter(struct clock_curve *counter, struct trace_clock *clock)
{
	struct clock_curve old = *clock->curve;

	*clock->curve = *counter;
	*counter = old;
	set_method(clock, CLOCK_METHOD_EXACT);
	clock->error = 0;
	describe(clock, "timestamps count the system counter, at %.6g MHz; times are exact",
		 clock->frequency / HZ_PER_MHZ);
}

static struct error *fit_or_prove(const struct evidence *evidence, struct clock_curve *counter,
				  struct trace_clock *clock)
{
	struct accuracy accuracy;

	TRY(fit_curve(evidence, counter->period, clock->curve, &accuracy));
	if (is_counter(counter, clock->curve, evidence)) {
		use_counter(counter, clock);
		return NULL;
	}
	set_method(clock, CLOCK_METHOD_FITTED);
	clock->error = add_distance(0, ceil(accuracy.error));
	clock->is_estimate = accuracy.rate_error > SETTLED_RATE;
	describe(clock, "timestamps were fitted to %s, %s %.6g MHz; times may be off by %s%s",
		 evidence->basis, clock->is_estimate ? "guessing" : "at",
		 clock->frequency / HZ_PER_MHZ, format_duration(clock->error).text,
		 clock->is_estimate ? ", and durations are estimates" : "");
	return NULL;
}

static struct error *fit_to_sideband(const struct recording *recording, const struct bursts *bursts,
				     struct trace_clock *clock)
{
	struct evidence evidence;
	struct clock_curve counter = { 0 };
	struct error *error = evidence_gather(recording, bursts, &evidence);

	error = error ?: find_counter(recording, evidence.tick_origin, &counter);
	error = error ?: fit_or_prove(&evidence, &counter, clock);
	array_free(&counter.knots);
	evidence_free(&evidence);
	return error;
}

/* A counter that stood still between two measurements, as it may in suspend, fails this. */
static bool keeps_trace_in_its_chunks(const struct recording *recording,
				      const struct bursts *bursts, const struct clock_curve *curve,
				      double error)
{
	size_t misses = 0;

	array_for_each (burst, &bursts->list) {
		const struct chunk *chunk = &recording->chunks.items[burst->chunk];

		misses += add_distance(curve_time(curve, burst->first), error + CHUNK_SLACK) <
				  chunk->start ||
			  add_distance(curve_time(curve, burst->last), -error - CHUNK_SLACK) >
				  chunk->end;
	}
	return bursts->list.count && misses <= bursts->list.count / WILD_SHARE;
}

static bool meets_every_sample(const struct recording *recording, const struct clock_curve *counter)
{
	array_for_each (sample, &recording->clock_samples)
		if (!counter->period ||
		    add_distance(curve_time(counter, sample->ticks), counter->period) <
			    sample->earliest ||
		    curve_time(counter, sample->ticks) > sample->latest)
			return false;
	return true;
}

static struct error *prove_counter(const struct recording *recording, struct trace_clock *clock)
{
	struct clock_curve counter = { 0 };
	struct error *error = curve_from_pairs(&counter, recording);

	if (!error && meets_every_sample(recording, &counter))
		use_counter(&counter, clock);
	array_free(&counter.knots);
	return error;
}

/* Sets the method, if the measurements cover the trace and it bears them out. */
static struct error *use_measurements(const struct recording *recording, struct trace_clock *clock)
{
	struct bursts bursts;
	double most_error = 0;

	TRY(curve_from_samples(clock->curve, recording, &most_error));
	if (!clock->curve->period)
		return NULL;
	struct error *error = bursts_survey(recording, BUDGET_TO_LOOK, &bursts);
	bool holds = keeps_trace_in_its_chunks(recording, &bursts, clock->curve, most_error);

	array_free(&bursts.list);
	if (error || !holds)
		return error;
	set_method(clock, CLOCK_METHOD_MEASURED);
	clock->error = add_distance(0, ceil(most_error));
	describe(clock, "the recorder measured the timestamps, at %.6g MHz; times may be off by %s",
		 clock->frequency / HZ_PER_MHZ, format_duration(clock->error).text);
	return prove_counter(recording, clock);
}

static struct error *choose_method(const struct recording *recording, const struct bursts *bursts,
				   struct trace_clock *clock)
{
	bool advances = bursts->highest > bursts->lowest;
	bool may_advance = advances || (bursts->highest && bursts->stamps < STAMPS_TO_SEEM_STUCK);

	if (may_advance && recording->time_conversion.applies &&
	    curve_from_conversion(clock->curve, &recording->time_conversion,
				  bursts->list.items[bursts->list.count / 2].first)) {
		set_method(clock, CLOCK_METHOD_EXACT);
		describe(clock, "the kernel gave the timestamps' rate, %.6g MHz; times are exact",
			 clock->frequency / HZ_PER_MHZ);
	} else if (advances && can_fit(recording)) {
		return fit_to_sideband(recording, bursts, clock);
	} else if (advances || older_source_has_timestamps(recording)) {
		set_ticks(clock);
	} else {
		set_none(clock, recording, bursts);
	}
	return NULL;
}

static struct error *survey_and_choose(const struct recording *recording, struct trace_clock *clock)
{
	struct bursts bursts;
	struct error *error = bursts_survey(recording, survey_budget(recording), &bursts);

	clock->curve->knots.count = 0;
	error = error ?: choose_method(recording, &bursts, clock);
	array_free(&bursts.list);
	return error;
}

struct error *trace_clock_fit(const struct recording *recording, struct trace_clock *clock)
{
	*clock = (struct trace_clock){ .curve = calloc(1, sizeof *clock->curve) };
	TRY_ALLOC(clock->curve);
	struct error *error = use_measurements(recording, clock);

	if (!error && !clock_tells_time(clock))
		error = survey_and_choose(recording, clock);
	if (error)
		trace_clock_free(clock);
	return error;
}

void trace_clock_free(struct trace_clock *clock)
{
	if (clock->curve)
		array_free(&clock->curve->knots);
	free(clock->curve);
	*clock = (struct trace_clock){ 0 };
}

uint64_t trace_clock_time(const struct trace_clock *clock, uint64_t ticks)
{
	return clock_tells_time(clock) ? curve_time(clock->curve, ticks) : UNKNOWN_TIME;
}
