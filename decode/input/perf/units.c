/* Makes sources from the trace units of the AUXTRACE_INFO and the hardware-ID records. */
#include <inttypes.h>

#include "common/units.h"
#include "decode/input/framing.h"
#include "decode/input/perf/perf.h"
#include "decode/input/registers.h"

static void parse_etm3(struct trace_unit *unit, const uint64_t *words)
{
	struct source *source = &unit->source;

	source->etm3.cr = words[CS_ETM3_CR];
	source->etm3.ccer = words[CS_ETM3_CCER];
	source->etm3.idr = words[CS_ETM3_IDR];
	source->trace_id = (int)(words[CS_ETM3_TRACEIDR] & CS_ETM_TRACE_ID_MASK);
	source->protocol =
		ETMIDR_MAJOR(source->etm3.idr) == ETMIDR_MAJOR_PTM ? PROTOCOL_PTM : PROTOCOL_ETM3;
	source->architecture = ARCHITECTURE_V7;
	unit->exists = source->etm3.idr != 0;
}

static void parse_etm4(struct trace_unit *unit, const uint64_t *words, bool has_devarch)
{
	struct source *source = &unit->source;

	source->etm4.configr = words[CS_ETM4_CONFIGR];
	source->etm4.idr[0] = words[CS_ETM4_IDR0];
	source->etm4.idr[1] = words[CS_ETM4_IDR1];
	source->etm4.idr[2] = words[CS_ETM4_IDR2];
	source->etm4.idr[8] = words[CS_ETM4_IDR8];
	source->etm4.devarch = has_devarch ? words[CS_ETE_DEVARCH] : 0;
	source->trace_id = (int)(words[CS_ETM4_TRACEIDR] & CS_ETM_TRACE_ID_MASK);
	/* Not by the magic: simpleperf labels some ETMv4 units ETE, and perf 5.13 did the reverse.
	 */
	source_choose_etm4_or_ete(source);
	unit->counts_virtual_time =
		words[has_devarch ? CS_ETE_WORDS : CS_ETM4_WORDS] == CS_ETM_TS_SOURCE_VIRTUAL;
	unit->exists = source->etm4.idr[0] || source->etm4.idr[1];
}

static struct error *read_unit(struct perf *perf, struct reader *body)
{
	uint64_t magic = read_u64(body), words[CS_ETE_WORDS + 1] = { 0 };
	struct trace_unit unit = { .source.cpu = valid_cpu(read_u64(body)) };
	uint64_t least = magic == CS_ETM_MAGIC_ETM3   ? CS_ETM3_WORDS
			 : magic == CS_ETM_MAGIC_ETM4 ? CS_ETM4_WORDS
						      : CS_ETE_WORDS;
	uint64_t count = perf->header_version ? read_u64(body) : least;
	struct reader block = read_part(body, MIN(count, PERF_RECORD_MAX_SIZE) * sizeof(uint64_t));

	TRY(reader_check(body, "a trace unit's description"));
	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] = read_u64(&block);
	if (magic != CS_ETM_MAGIC_ETM3 && magic != CS_ETM_MAGIC_ETM4 && magic != CS_ETM_MAGIC_ETE)
		return perf->header_version && unit.source.cpu != UNKNOWN_ID
			       ? notes_add(
					 &perf->recording->notes,
					 "the trace unit of CPU %d is of an unknown kind, and is skipped",
					 unit.source.cpu)
			       : error_damaged("a trace unit is of an unknown kind");
	if (count < least || unit.source.cpu == UNKNOWN_ID)
		return error_damaged("a trace unit's description is invalid");
	if (magic == CS_ETM_MAGIC_ETM3)
		parse_etm3(&unit, words);
	else
		parse_etm4(&unit, words, magic == CS_ETM_MAGIC_ETE);
	TRY_ALLOC(array_push(&perf->units, unit));
	return NULL;
}

struct error *perf_take_trace_info(struct perf *perf, struct reader *body)
{
	if (perf->trace_kind)
		return NULL;
	perf->trace_kind = (uint32_t)read_u64(body);
	if (perf->trace_kind != PERF_AUXTRACE_KIND_CS_ETM)
		return notes_add(
			&perf->recording->notes,
			"%s was recorded for another kind of hardware trace (perf's type %" PRIu32
			"), such as Intel PT or Arm SPE",
			perf->file.name, perf->trace_kind);
	uint64_t version = read_u64(body), type_and_count = read_u64(body);

	perf->recording->is_snapshot_mode = read_u64(body);
	perf->header_version = MIN(version, UINT32_MAX);
	perf->pmu_type = type_and_count >> CS_ETM_PMU_TYPE_SHIFT;
	if (version > CS_ETM_VERSION_NEWEST)
		TRY(notes_add(&perf->recording->notes,
			      "the CoreSight header has version %" PRIu64
			      "; it is read as version %d, the newest known",
			      version, CS_ETM_VERSION_NEWEST));
	for (uint32_t count = (uint32_t)type_and_count; count; count--)
		TRY(read_unit(perf, body));
	return reader_check(body, "the CoreSight header");
}

static void settle_configuration(const struct perf *perf, const struct attribute *trace,
				 struct source *source)
{
	uint32_t *configr = &source->etm4.configr;

	if (source->protocol != PROTOCOL_ETM4 && source->protocol != PROTOCOL_ETE)
		return;
	/* perf 4.9 stores the event's config, of which only the timestamp bit had an effect. */
	if (trace && perf->header_version == 0 && *configr == (uint32_t)trace->config)
		*configr = trace->config & CS_ETM_CONFIG_TIMESTAMP ? CS_ETM4_CONFIGR_TIMESTAMP : 0;
	/* simpleperf leaves this bit out. */
	else if (trace && !perf->has_trailer && trace->config & CS_ETM_CONFIG_CYCLE_COUNT)
		*configr |= CS_ETM4_CONFIGR_CYCLE_COUNT;
	if (*configr & (CS_ETM4_CONFIGR_VMID | CS_ETM4_CONFIGR_VMID_IS_CONTEXT_ID_EL2))
		source->thread_tag = THREAD_TAG_VMID;
	else if (*configr & CS_ETM4_CONFIGR_CONTEXT_ID)
		source->thread_tag = THREAD_TAG_CONTEXT_ID;
}

static struct error *apply_hardware_id(struct perf *perf, struct trace_unit *unit, uint64_t word)
{
	int trace_id = (int)(CS_ETM_HW_ID_TRACE_ID(word) & CS_ETM_TRACE_ID_MASK);

	if (CS_ETM_HW_ID_MAJOR(word))
		return notes_add(
			&perf->recording->notes,
			"hardware-ID records of an unknown version were ignored; the header's trace IDs may be wrong");
	if (unit->has_hardware_id && trace_id != unit->source.trace_id)
		return notes_add(
			&perf->recording->notes,
			"CPU %d changed its trace ID from 0x%02x to 0x%02x; only the first is decoded",
			unit->source.cpu, unit->source.trace_id, trace_id);
	unit->has_hardware_id = true;
	unit->source.trace_id = trace_id;
	if (CS_ETM_HW_ID_MINOR(word))
		unit->sink = CS_ETM_HW_ID_SINK(word) + 1;
	return NULL;
}

static struct error *identify_units(struct perf *perf)
{
	struct trace_unit *by_cpu[MAX_CPUS] = { 0 };

	array_for_each (unit, &perf->units) {
		unit->exists &= !by_cpu[unit->source.cpu];
		if (unit->exists)
			by_cpu[unit->source.cpu] = unit;
	}
	array_for_each (cpu, &perf->recording->cpus)
		if (by_cpu[cpu->cpu])
			by_cpu[cpu->cpu]->sink = (uintptr_t)cpu->sink;
	array_for_each (id, &perf->hardware_ids)
		if (id->cpu != UNKNOWN_ID && by_cpu[id->cpu])
			TRY(apply_hardware_id(perf, by_cpu[id->cpu], id->word));
	return NULL;
}

/* A CPU that never traced was given no ID, and the one in the header may be another's by now. */
static bool lost_its_id(const struct perf *perf, const struct trace_unit *unit)
{
	array_for_each (other, &perf->units)
		if (!unit->has_hardware_id && other->has_hardware_id &&
		    other->source.trace_id == unit->source.trace_id)
			return true;
	return false;
}

static bool has_unique_ids(const struct perf *perf)
{
	bool used[CS_ETM_TRACE_ID_MASK + 1] = { 0 };

	array_for_each (unit, &perf->units) {
		if (!unit->exists || lost_its_id(perf, unit))
			continue;
		if (used[unit->source.trace_id])
			return false;
		used[unit->source.trace_id] = true;
	}
	return true;
}

/* That of the units before it on the same sink, unless one of them has its trace ID. */
static uint32_t sink_number(const struct perf *perf, const struct trace_unit *unit)
{
	uint32_t fresh = 0, shared = UINT32_MAX;

	for (const struct trace_unit *other = perf->units.items; other < unit; other++) {
		if (!other->source.name)
			continue;
		fresh = MAX(fresh, other->source.sink + 1);
		if (other->sink == unit->sink && shared == UINT32_MAX)
			shared = other->source.sink;
	}
	for (const struct trace_unit *other = perf->units.items; other < unit; other++)
		if (other->source.name && other->source.sink == shared &&
		    other->source.trace_id == unit->source.trace_id)
			return fresh;
	return MIN(shared, fresh);
}

static struct error *list_cpu(struct perf *perf, const struct trace_unit *unit)
{
	size_t known = perf->recording->cpus.count;
	struct recorded_cpu *cpu = recording_add_cpu(perf->recording, unit->source.cpu);

	TRY_ALLOC(cpu);
	if (perf->recording->cpus.count > known)
		cpu->traceable = cpu->traced = unit->exists;
	return NULL;
}

/* Damage took the description, so the trace is read as a bare dump would be. */
static struct error *guess_sources(struct perf *perf)
{
	struct recording *recording = perf->recording;
	struct source source = typical_source(PROTOCOL_ETM4);
	bool seen[TRACE_ID_COUNT] = { 0 };
	uint64_t bytes = 0;

	array_for_each (payload, &perf->payloads) {
		struct chunk chunk = { payload->file.fd, payload->file.name, payload->file_offset,
				       payload->size, .framing = FRAMING_MEMORY };
		struct id_counts counts;

		TRY(framing_count_ids(&chunk, source.protocol, &counts));
		for (int id = 1; id <= TRACE_ID_LAST; id++)
			seen[id] |= counts.syncs[id] > 0;
		bytes += payload->size;
	}
	source.thread_tag = THREAD_TAG_CONTEXT_ID;
	for (source.trace_id = 1; source.trace_id <= TRACE_ID_LAST; source.trace_id++) {
		if (!seen[source.trace_id])
			continue;
		source.name = storage_format(perf->storage, "ID 0x%02x", source.trace_id);
		TRY(recording_add_source(recording, &source));
	}
	if (recording->sources.count)
		return notes_add(
			&recording->notes,
			"%s describes no trace unit; assuming the registers of the %s ETMv4",
			perf->file.name, typical_unit_name(source.protocol));
	return notes_add(
		&recording->notes,
		"%s holds %s of hardware trace that cannot be used: it describes no trace unit",
		perf->file.name, format_size(bytes).text);
}

struct error *perf_make_sources(struct perf *perf)
{
	struct recording *recording = perf->recording;
	const struct attribute *trace = perf_trace_attribute(perf);
	bool all_count_virtual_time = true;

	TRY(identify_units(perf));
	/* Sinks matter only to tell equal IDs apart, and a per-thread chunk does not name its own.
	 */
	bool one_sink = has_unique_ids(perf);

	array_for_each (unit, &perf->units) {
		struct source *source = &unit->source;

		TRY(list_cpu(perf, unit));
		if (!unit->exists || lost_its_id(perf, unit))
			continue;
		settle_configuration(perf, trace, source);
		source->sink = one_sink ? 0 : sink_number(perf, unit);
		source->name = storage_format(perf->storage, "CPU %d", source->cpu);
		TRY(recording_add_source(recording, source));
		all_count_virtual_time &= unit->counts_virtual_time;
	}
	recording->time_conversion.applies = recording->time_conversion.present &&
					     recording->sources.count && all_count_virtual_time;
	if (recording->sources.count || !perf->payloads.count ||
	    (perf->trace_kind && perf->trace_kind != PERF_AUXTRACE_KIND_CS_ETM))
		return NULL;
	return guess_sources(perf);
}
