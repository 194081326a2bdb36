/* What the daemon is doing, for a person and as JSON. */
#include "capture/daemon/daemon.h"
#include "common/json.h"
#include "common/text.h"
#include "common/units.h"

static const char *state_name(const struct daemon *daemon)
{
	return session_is_tracing(&daemon->flight.session) ? "tracing" : "stopped";
}

static bool is_online(const struct flight *flight, const struct cpu *cpu)
{
	return flight->session.hotplug.cpus.items[cpu - flight->topology->cpus.items].watched;
}

static const char *sink_name(const struct flight *flight, const struct cpu *cpu)
{
	array_for_each (planned, &flight->session.plan.cpus)
		if (planned->cpu == cpu)
			return planned->sink->name;
	return NULL;
}

/* "" if it is traced. */
static struct cpu_reason why_not_traced(const struct flight *flight, const struct cpu *cpu)
{
	if (!is_online(flight, cpu))
		return (struct cpu_reason){ "it is offline" };
	if (sink_name(flight, cpu))
		return (struct cpu_reason){ "" };
	if (cpu->state == CPU_TRACEABLE)
		return (struct cpu_reason){ "the configuration leaves it out" };
	return cpu_reason(cpu);
}

static void show_cpus(FILE *out, const struct flight *flight)
{
	struct cpu_list traced = flight->session.plan.traced;

	array_for_each (cpu, &flight->topology->cpus)
		if (!is_online(flight, cpu))
			cpu_list_remove(&traced, cpu->number);
	fprintf(out, "cpus:     %s\n", cpu_list_format(&traced).text);
	array_for_each (cpu, &flight->topology->cpus)
		if (!cpu_list_has(&traced, cpu->number))
			fprintf(out, "          not %d: %s\n", cpu->number,
				why_not_traced(flight, cpu).text);
}

static void show_sinks(FILE *out, const struct flight *flight)
{
	array_for_each (used, &flight->session.plan.sinks) {
		struct sink_backlog held =
			backlog_of_sink(flight->backlog, used - flight->session.plan.sinks.items);

		fprintf(out, "sink:     %s, %s for CPU%s %s: ", used->sink->name,
			format_size(held.size).text, plural(cpu_list_count(&used->cpus)),
			cpu_list_format(&used->cpus).text);
		if (held.time == UNKNOWN_TIME)
			fputs("has wrapped; its write pointer does not tell how fast\n", out);
		else
			fprintf(out, "holds %sthe last %s%s\n", held.has_wrapped ? "about " : "",
				format_duration(held.time).text,
				held.has_wrapped ? "" : ", and has not wrapped");
	}
}

static void show_triggers(FILE *out, const struct triggers *triggers)
{
	for (size_t i = 0; i < triggers->settings.watched_count; i++)
		fprintf(out, "watch:    %s\n", triggers->settings.watched[i]);
	array_for_each (call, &triggers->calls)
		if (call->text)
			fprintf(out, "function: %s, by %s\n", call->text,
				probe_kind_name(call->kind));
}

void status_show_text(FILE *out, const struct daemon *daemon)
{
	const struct dump_counts *counts = &daemon->counts;

	fprintf(out, "state:    %s (pid %d, %s back end)\n", state_name(daemon), getpid(),
		backend_name(daemon->flight.session.plan.request.backend));
	show_cpus(out, &daemon->flight);
	show_sinks(out, &daemon->flight);
	show_triggers(out, &daemon->triggers);
	fprintf(out, "dumps:    %s written, %s failed, %s skipped; automatic ones go to %s\n",
		format_count(counts->written).text, format_count(counts->failed).text,
		format_count(counts->skipped).text, daemon->settings.folder.path);
	if (*counts->last.text) {
		fputs("last:     ", out);
		print_safely(out, counts->last.text);
		fputc('\n', out);
	}
}

static void write_cpus(struct json *json, const struct flight *flight)
{
	json_begin_array(json, "cpus");
	array_for_each (cpu, &flight->topology->cpus) {
		struct cpu_reason reason = why_not_traced(flight, cpu);

		json_begin_object(json, NULL);
		json_int(json, "cpu", cpu->number);
		json_bool(json, "online", is_online(flight, cpu));
		json_bool(json, "traced", !*reason.text);
		json_string(json, "sink", sink_name(flight, cpu));
		json_string(json, "reason", *reason.text ? reason.text : NULL);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_sinks(struct json *json, const struct flight *flight)
{
	json_begin_array(json, "sinks");
	array_for_each (used, &flight->session.plan.sinks) {
		struct sink_backlog held =
			backlog_of_sink(flight->backlog, used - flight->session.plan.sinks.items);

		json_begin_object(json, NULL);
		json_string(json, "name", used->sink->name);
		json_string(json, "kind", sink_kind_name(used->sink->kind));
		json_uint(json, "size", held.size);
		json_bool(json, "wrapped", held.has_wrapped);
		json_time(json, "time_held", held.time);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_triggers(struct json *json, const struct triggers *triggers)
{
	json_begin_array(json, "watch");
	for (size_t i = 0; i < triggers->settings.watched_count; i++)
		json_string(json, NULL, triggers->settings.watched[i]);
	json_end_array(json);
	json_begin_array(json, "functions");
	array_for_each (call, &triggers->calls) {
		if (!call->text)
			continue;
		json_begin_object(json, NULL);
		json_string(json, "function", call->text);
		json_string(json, "probe", probe_kind_name(call->kind));
		json_end_object(json);
	}
	json_end_array(json);
}

void status_show_json(FILE *out, const struct daemon *daemon)
{
	const struct dump_counts *counts = &daemon->counts;
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_string(&json, "state", state_name(daemon));
	json_int(&json, "pid", getpid());
	json_string(&json, "backend", backend_name(daemon->flight.session.plan.request.backend));
	write_cpus(&json, &daemon->flight);
	write_sinks(&json, &daemon->flight);
	write_triggers(&json, &daemon->triggers);
	json_begin_object(&json, "dumps");
	json_uint(&json, "written", counts->written);
	json_uint(&json, "failed", counts->failed);
	json_uint(&json, "skipped", counts->skipped);
	json_string(&json, "folder", daemon->settings.folder.path);
	json_string(&json, "last", *counts->last.text ? counts->last.text : NULL);
	json_end_object(&json);
	json_end_object(&json);
}
