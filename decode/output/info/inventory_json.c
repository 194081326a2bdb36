/* The inventory as one JSON object. */
#include "common/json.h"
#include "decode/output/format.h"
#include "decode/output/info/inventory.h"
#include "decode/output/summary.h"

/* Without times, the sideband's are places in the file, which mean nothing to a user. */
static void sideband_time_json(const struct recording *recording, struct json *json,
			       const char *key, uint64_t time)
{
	json_time(json, key, recording->has_times && time ? time : UNKNOWN_TIME);
}

static void registers_json(const struct source *source, struct json *json)
{
	static const int id_registers[] = { 0, 1, 2, 8 };
	char name[sizeof "TRCIDR13"];

	json_begin_object(json, "registers");
	switch (source->protocol) {
	case PROTOCOL_ETM4:
	case PROTOCOL_ETE:
		json_address(json, "TRCCONFIGR", source->etm4.configr);
		for (size_t i = 0; i < COUNT_OF(id_registers); i++) {
			snprintf(name, sizeof name, "TRCIDR%d", id_registers[i]);
			json_address(json, name, source->etm4.idr[id_registers[i]]);
		}
		if (source->etm4.devarch)
			json_address(json, "TRCDEVARCH", source->etm4.devarch);
		break;
	case PROTOCOL_ETM3:
	case PROTOCOL_PTM:
		json_address(json, "ETMCR", source->etm3.cr);
		json_address(json, "ETMIDR", source->etm3.idr);
		json_address(json, "ETMCCER", source->etm3.ccer);
		break;
	default:
		json_address(json, source->protocol == PROTOCOL_STM ? "STMTCSR" : "ITMTCR",
			     source->control);
	}
	json_end_object(json);
}

static void sources_json(const struct recording *recording, struct json *json)
{
	json_begin_array(json, "sources");
	array_for_each (source, &recording->sources) {
		json_begin_object(json, NULL);
		json_int(json, "source", source - recording->sources.items);
		json_string(json, "name", source->name);
		json_id(json, "cpu", source->cpu);
		json_id(json, "trace_id", source->trace_id);
		json_string(json, "protocol", protocol_name(source->protocol));
		registers_json(source, json);
		json_end_object(json);
	}
	json_end_array(json);
}

static void cpus_json(const struct recording *recording, struct json *json)
{
	json_begin_array(json, "cpus");
	array_for_each (cpu, &recording->cpus) {
		json_begin_object(json, NULL);
		json_id(json, "cpu", cpu->cpu);
		json_string(json, "core", cpu->core);
		json_bool(json, "traceable", cpu->traceable);
		json_bool(json, "traced", cpu->traced);
		json_string(json, "sink", cpu->sink);
		json_end_object(json);
	}
	json_end_array(json);
}

static void threads_json(const struct inventory *inventory, struct json *json)
{
	json_begin_array(json, "threads");
	array_for_each (entry, &inventory->threads) {
		json_begin_object(json, NULL);
		json_id(json, "pid", entry->thread->pid);
		json_id(json, "tid", entry->thread->tid);
		json_string(json, "name", entry->thread->name);
		json_bool(json, "target", entry->thread->is_target);
		json_time(json, "run_time", entry->run_time);
		if (entry->cpus) {
			json_begin_array(json, "cpus");
			cpu_list_for_each (cpu, entry->cpus)
				json_int(json, NULL, cpu);
			json_end_array(json);
		} else {
			json_null(json, "cpus");
		}
		json_end_object(json);
	}
	json_end_array(json);
}

static void events_json(const struct inventory *inventory, struct json *json)
{
	const struct sideband *sideband = inventory->recording->sideband;

	json_begin_array(json, "events");
	for_each_nth (event, sideband_nth_event, sideband) {
		json_begin_object(json, NULL);
		json_string(json, "name", event->name);
		json_uint(json, "samples", inventory->sample_counts[event->index]);
		json_end_object(json);
	}
	json_end_array(json);
}

static void losses_json(const struct recording *recording, struct json *json)
{
	json_begin_array(json, "losses");
	array_for_each (loss, &recording->losses) {
		json_begin_object(json, NULL);
		json_string(json, "cause", loss_cause_name(loss->cause));
		json_id(json, "cpu", loss->cpu);
		json_id(json, "tid", loss->thread ? loss->thread->tid : UNKNOWN_ID);
		sideband_time_json(recording, json, "start_time", loss->start);
		sideband_time_json(recording, json, "end_time", loss->end);
		json_count_if(json, "bytes", loss->bytes, loss->bytes);
		json_count_if(json, "offset",
			      loss->cause == LOSS_DAMAGED_FILE || loss->cause == LOSS_UNFINISHED,
			      loss->offset);
		json_end_object(json);
	}
	json_end_array(json);
	json_uint(json, "windows", recording->windows.count);
	json_uint(json, "lost_records", sideband_counts(recording->sideband).lost_records);
}

static void binaries_json(const struct inventory *inventory, struct json *json)
{
	json_begin_array(json, "binaries");
	array_for_each (entry, &inventory->binaries) {
		const struct image *image = *entry;
		struct build_id_text id = build_id_format(&image->build_id);
		bool found = image->state == IMAGE_FOUND;

		json_begin_object(json, NULL);
		json_string(json, "file", image->name);
		json_string(json, "build_id", image->build_id.size ? id.text : NULL);
		json_string(json, "state", image_state_name(image->state));
		json_string(json, "found_at", image->found_at);
		json_bool(json, "verified", found && image->verified);
		json_string(json, "problem", found ? NULL : image->problem);
		json_string(json, "fix", found ? NULL : image->fix);
		json_end_object(json);
	}
	json_end_array(json);
}

static void head_json(const struct inventory *inventory, struct json *json)
{
	const struct recording *recording = inventory->recording;

	json_string(json, "kind", input_kind_name(recording->kind));
	json_uint(json, "trace_bytes", recording->trace_bytes);
	json_uint(json, "records", recording->records);
	json_uint(json, "chunks", recording->chunks.count);
	json_uint(json, "truncated_chunks", inventory->truncated_chunks);
	json_bool(json, "traces_kernel", recording->traces_kernel);
	json_bool(json, "snapshot_mode", recording->is_snapshot_mode);
	sideband_time_json(recording, json, "start_time", recording->start);
	sideband_time_json(recording, json, "end_time", recording->end);
	summary_clock_json(&(struct summary){ .recording = recording, .clock = &inventory->clock },
			   json);
	json_begin_object(json, "facts");
	array_for_each (fact, &recording->facts)
		json_string(json, fact->key, fact->value);
	json_end_object(json);
	json_begin_array(json, "filters");
	array_for_each (filter, &recording->filters)
		json_string(json, NULL, *filter);
	json_end_array(json);
}

void inventory_json(const struct inventory *inventory, FILE *out)
{
	const struct recording *recording = inventory->recording;
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	head_json(inventory, &json);
	sources_json(recording, &json);
	cpus_json(recording, &json);
	threads_json(inventory, &json);
	events_json(inventory, &json);
	losses_json(recording, &json);
	binaries_json(inventory, &json);
	json_begin_array(&json, "notes");
	array_for_each (line, &recording->notes.lines)
		json_string(&json, NULL, *line);
	json_end_array(&json);
	json_end_object(&json);
}
