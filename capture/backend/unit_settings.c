/*
 * The ETMv4 driver's attributes, all of which it parses as hexadecimal. `reset` is never written:
 * before Linux 6.3 that changes the unit's trace ID until the next boot, and spoils perf's files.
 */
#include "capture/backend/unit_settings.h"

#include <inttypes.h>

/* Bits of `mode`, which are the driver's own and not those of TRCCONFIGR. */
#define MODE_BRANCH_BROADCAST (1U << 4)
#define MODE_CYCLE_COUNT (1U << 5)
#define MODE_CONTEXT_ID (1U << 6)
#define MODE_TIMESTAMP (1U << 11)
#define MODE_RETURN_STACK (1U << 12)
#define MODE_STARTED (1U << 27) /* a write without it turns all trace off */
#define MODE_NO_KERNEL (1U << 30)
#define MODE_NO_USER (1U << 31)

/* Bits of `ns_exlevel_vinst`: a set one excludes that level. */
#define EXCLUDE_EL1 (1U << 1)
#define EXCLUDE_EL2 (1U << 2)

#define RESOURCE_FALSE 0
#define RESOURCE_TRUE 1
#define SYNC_EVERY_4096_BYTES 0xc
/* After a wrap, a CPU's trace decodes only from its next sync, which a quiet CPU may not reach. */
#define SYNC_EVERY_256_BYTES 0x8
#define CYCLE_THRESHOLD 0x100

/* A counter that counts cycles and reloads itself asks for a timestamp whenever it reaches 0. */
#define TIMESTAMP_COUNTER 0
#define TIMESTAMP_RESOURCE 2
#define COUNTER_SELF_RELOAD (1U << 16)
#define RESOURCE_COUNTER_AT_ZERO(counter) (2U << 16 | 1U << (counter))

/* What the driver's strobing uses beside those. */
#define STROBING_COUNTER 1
#define STROBING_RESOURCE 3

static const char *const counter_settings[] = { "cntrldvr", "cntr_val", "cntr_ctrl", NULL };
static const char *const resource_settings[] = { "res_ctrl", NULL };

#define ALL_ADDRESSES "0x0 0xffffffffffffffff"
#define UNUSED_PAIR "0x0 0x0"

struct setting {
	const char *name;
	uint32_t value;
};

static struct error *write_settings(const struct trace_unit *unit, const struct setting *settings,
				    size_t count)
{
	for (size_t i = 0; i < count; i++)
		TRY(sysfs_write(unit->path, settings[i].name, "%#x\n", settings[i].value));
	return NULL;
}

static struct error *write_setting(const struct trace_unit *unit, const char *name, uint32_t value)
{
	return write_settings(unit, &(struct setting){ name, value }, 1);
}

/* Old drivers have no attribute for the levels at which a comparator matches. */
static bool comparators_show_levels(const struct trace_unit *unit)
{
	return sysfs_exists(unit->path, "addr_exlevel_s_ns");
}

/* What `addr_range` shows for a pair: "" if it serves for something else than a range. */
static struct error *read_pair(const struct trace_unit *unit, int pair, struct sysfs_line *range)
{
	TRY(write_setting(unit, "addr_idx", 2 * pair));
	*range = sysfs_line(unit->path, "addr_range");
	return NULL;
}

static bool is_in_use(const struct sysfs_line *range)
{
	return strcmp(range->text, UNUSED_PAIR) != 0;
}

/* How many pairs, from the first, a trace with `ranges` filters writes even if they are unused. */
static size_t pairs_needed(const struct plan *plan, const struct trace_unit *unit, size_t ranges)
{
	/* On old drivers the first pair may still exclude a level, so the second covers for it. */
	return !ranges && plan->request.features.kernel && !comparators_show_levels(unit) ? 2
											  : ranges;
}

/* Notes an attribute that stands for the element which `index_name` selects. */
static struct error *keep_indexed(struct claim *claim, const struct trace_unit *unit,
				  const char *index_name, int index, const char *const *names)
{
	char text[16];

	snprintf(text, sizeof text, "%#x", index);
	TRY(write_setting(unit, index_name, index));
	for (; *names; names++)
		TRY(claim_keep_value(claim, unit->path, *names));
	return claim_undo_by_writing(claim, unit->path, index_name, text);
}

static struct error *keep_pair(struct claim *claim, const struct trace_unit *unit, int pair,
			       const char *range)
{
	static const char *const qualifiers[] = { "addr_exlevel_s_ns", "addr_ctxtype", NULL };
	bool excludes = strstr(sysfs_line(unit->path, "addr_cmp_view").text, "exclude");
	char value[sizeof(struct sysfs_line) + 2];

	snprintf(value, sizeof value, "%s%s", range, excludes ? " 1" : "");
	TRY(keep_indexed(claim, unit, "addr_idx", 2 * pair + 1, qualifiers));
	TRY(claim_undo_by_writing(claim, unit->path, "addr_range", value));
	return keep_indexed(claim, unit, "addr_idx", 2 * pair, qualifiers);
}

static struct error *keep_comparators(struct claim *claim, const struct plan *plan,
				      const struct trace_unit *unit)
{
	size_t needed = pairs_needed(plan, unit, plan->request.filter_count);
	struct sysfs_line range;
	bool any_in_use = false;

	TRY(claim_keep_value(claim, unit->path, "addr_idx"));
	for (int pair = 0; pair < unit->abilities.address_ranges; pair++) {
		TRY(read_pair(unit, pair, &range));
		any_in_use |= is_in_use(&range);
	}
	for (int pair = 0; pair < unit->abilities.address_ranges; pair++) {
		TRY(read_pair(unit, pair, &range));
		if (!*range.text || (!is_in_use(&range) && (size_t)pair >= needed))
			continue;
		/* Nothing takes a pair out of use, but one that matches all is as good as none. */
		TRY(keep_pair(claim, unit, pair,
			      pair == 0 && !any_in_use ? ALL_ADDRESSES : range.text));
	}
	return NULL;
}

static bool has_timestamp_counter(const struct plan *plan, const struct trace_unit *unit)
{
	return !plan->request.features.no_timestamps && unit->abilities.counters;
}

struct error *unit_keep_settings(struct claim *claim, const struct plan *plan,
				 const struct trace_unit *unit)
{
	static const char *const plain[] = { "ns_exlevel_vinst", "s_exlevel_vinst", "event_vinst",
					     "event_ts",         "syncfreq",        "bb_ctrl",
					     "cyc_threshold",    "cntr_idx",        "res_idx" };
	char mode[32];

	for (size_t i = 0; i < COUNT_OF(plain); i++)
		TRY(claim_keep_value(claim, unit->path, plain[i]));
	/* Old drivers first show 0, although the unit is started. */
	snprintf(mode, sizeof mode, "%#x",
		 (uint32_t)sysfs_number_or(unit->path, "mode", 0) | MODE_STARTED);
	TRY(claim_undo_by_writing(claim, unit->path, "mode", mode));
	if (has_timestamp_counter(plan, unit)) {
		TRY(keep_indexed(claim, unit, "cntr_idx", TIMESTAMP_COUNTER, counter_settings));
		TRY(keep_indexed(claim, unit, "res_idx", TIMESTAMP_RESOURCE, resource_settings));
	}
	return keep_comparators(claim, plan, unit);
}

struct error *unit_keep_strobing(struct claim *claim, const struct trace_unit *unit)
{
	static const char *const sequencer[] = { "seq_event", NULL };

	TRY(claim_keep_value(claim, unit->path, "cntr_idx"));
	TRY(claim_keep_value(claim, unit->path, "res_idx"));
	TRY(keep_indexed(claim, unit, "cntr_idx", STROBING_COUNTER, counter_settings));
	TRY(keep_indexed(claim, unit, "res_idx", STROBING_RESOURCE, resource_settings));
	if (sysfs_number_or(unit->path, "nrseqstate", 0) < 2)
		return NULL;
	TRY(claim_keep_value(claim, unit->path, "seq_idx"));
	return keep_indexed(claim, unit, "seq_idx", 0, sequencer);
}

static uint32_t mode_for(const struct plan *plan)
{
	const struct trace_features *features = &plan->request.features;

	return MODE_STARTED | (plan->context_ids ? MODE_CONTEXT_ID : 0) |
	       (features->no_timestamps ? 0 : MODE_TIMESTAMP) |
	       (features->cycle_counts ? MODE_CYCLE_COUNT : 0) |
	       (features->return_stack ? MODE_RETURN_STACK : 0) |
	       (features->branch_broadcast ? MODE_BRANCH_BROADCAST : 0);
}

static struct error *program_timestamps(const struct plan *plan, const struct trace_unit *unit)
{
	static const struct setting periodic[] = {
		{ "cntr_idx", TIMESTAMP_COUNTER },
		{ "cntrldvr", TIMESTAMP_CYCLES },
		{ "cntr_val", TIMESTAMP_CYCLES },
		{ "cntr_ctrl", COUNTER_SELF_RELOAD | RESOURCE_TRUE },
		{ "res_idx", TIMESTAMP_RESOURCE },
		{ "res_ctrl", RESOURCE_COUNTER_AT_ZERO(TIMESTAMP_COUNTER) },
		{ "event_ts", TIMESTAMP_RESOURCE },
	};

	if (has_timestamp_counter(plan, unit))
		return write_settings(unit, periodic, COUNT_OF(periodic));
	return unit->abilities.timestamps ? write_setting(unit, "event_ts", RESOURCE_FALSE) : NULL;
}

static struct error *warn_of_start_stop(const struct trace_unit *unit, struct notes *notes)
{
	struct sysfs_line range;

	for (int pair = 0; pair < unit->abilities.address_ranges; pair++) {
		TRY(read_pair(unit, pair, &range));
		if (!*range.text)
			return notes_add(
				notes,
				"an earlier user left a start or stop address in %s, which "
				"may hide trace; any run of perf clears it",
				unit->name);
	}
	return NULL;
}

struct error *unit_program(const struct plan *plan, const struct trace_unit *unit,
			   struct notes *notes)
{
	const struct trace_features *features = &plan->request.features;
	uint32_t kernel_levels = plan->kernel_at_el2 ? EXCLUDE_EL1 : EXCLUDE_EL2;
	/* On old drivers these bits tell that the first pair was made to exclude a level. */
	uint32_t stale_levels =
		comparators_show_levels(unit)
			? 0
			: sysfs_number_or(unit->path, "mode", 0) & (MODE_NO_KERNEL | MODE_NO_USER);
	const struct setting settings[] = {
		{ "mode", mode_for(plan) | stale_levels },
		{ "ns_exlevel_vinst",
		  features->kernel ? kernel_levels : EXCLUDE_EL1 | EXCLUDE_EL2 },
		{ "event_vinst", RESOURCE_TRUE },
		{ "syncfreq",
		  plan->request.snapshot ? SYNC_EVERY_256_BYTES : SYNC_EVERY_4096_BYTES },
	};

	TRY(write_settings(unit, settings, COUNT_OF(settings)));
	if (features->cycle_counts)
		TRY(write_setting(unit, "cyc_threshold", CYCLE_THRESHOLD));
	if (features->branch_broadcast && unit->abilities.address_ranges)
		TRY(write_setting(unit, "bb_ctrl", 0)); /* excludes no range */
	TRY(program_timestamps(plan, unit));
	TRY(warn_of_start_stop(unit, notes));
	return unit_program_ranges(plan, unit, NULL, 0);
}

static struct error *program_pair(const struct trace_unit *unit, int pair,
				  const struct address_range *range)
{
	for (int half = 1; half >= 0; half--) {
		TRY(write_setting(unit, "addr_idx", 2 * pair + half));
		TRY(sysfs_write(unit->path, "addr_ctxtype", "none\n"));
		if (comparators_show_levels(unit))
			TRY(write_setting(unit, "addr_exlevel_s_ns", 0));
	}
	if (!range)
		return sysfs_write(unit->path, "addr_range", ALL_ADDRESSES "\n");
	/* The hardware's range includes its end. */
	return sysfs_write(unit->path, "addr_range", "%#" PRIx64 " %#" PRIx64 "\n", range->start,
			   range->end - 1);
}

/*
 * On old drivers, an earlier perf run leaves the first pair matching at one level only. The same
 * bits of `mode` can turn it to the other level, and nothing can give it both again.
 */
static struct error *turn_first_pair(const struct plan *plan, const struct trace_unit *unit,
				     bool to_kernel)
{
	if (comparators_show_levels(unit) ||
	    !(sysfs_number_or(unit->path, "mode", 0) & (MODE_NO_KERNEL | MODE_NO_USER)))
		return NULL;
	return write_setting(unit, "mode",
			     mode_for(plan) | (to_kernel ? MODE_NO_USER : MODE_NO_KERNEL));
}

struct error *unit_program_ranges(const struct plan *plan, const struct trace_unit *unit,
				  const struct address_range *ranges, size_t count)
{
	size_t needed = pairs_needed(plan, unit, count), written = 0;
	struct sysfs_line found;

	TRY(turn_first_pair(plan, unit,
			    count ? ranges->start >= FIRST_KERNEL_ADDRESS
				  : plan->request.features.kernel));
	/* A pair that is in use cannot be turned off, so spare ones repeat a range. */
	for (int pair = 0; pair < unit->abilities.address_ranges; pair++) {
		TRY(read_pair(unit, pair, &found));
		if (!*found.text || (!is_in_use(&found) && (size_t)pair >= needed))
			continue;
		TRY(program_pair(unit, pair, count ? &ranges[written % count] : NULL));
		written++;
	}
	if (written < count)
		return error_hint(error_new("%s has too few free address comparators", unit->name),
				  "an earlier user left some set; any run of perf clears them");
	return NULL;
}
