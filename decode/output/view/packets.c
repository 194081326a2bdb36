/* The packets view: the trace as its sources wrote it, with no need of code. */
#include <inttypes.h>

#include "common/text.h"
#include "decode/flow/packets.h"
#include "decode/output/view/listing.h"

#define SOURCE_WIDTH 8
#define SHOWN_BYTES 9 /* those of the longest address; JSON has all */
#define BYTES_WIDTH (2 * SHOWN_BYTES + 2)
#define NAME_WIDTH 24

static void put_hex(const uint8_t *bytes, size_t size, FILE *out)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < size; i++) {
		putc_unlocked(digits[bytes[i] >> 4], out);
		putc_unlocked(digits[bytes[i] & 0xf], out);
	}
}

static void print_source(const struct job *job, int source, int trace_id)
{
	const char *name = source == UNKNOWN_ID ? "" : job->recording->sources.items[source].name;

	pad_to(job->out, print_safely(job->out, name), SOURCE_WIDTH);
	if (trace_id == UNKNOWN_ID)
		fputs("     ", job->out);
	else
		fprintf(job->out, " 0x%02x", trace_id);
}

static struct json begin_object(FILE *out, const char *type, int source, int trace_id, int cpu)
{
	struct json json = { .out = out };

	json_begin_object(&json, NULL);
	json_string(&json, "type", type);
	json_id(&json, "source", source);
	json_id(&json, "trace_id", trace_id);
	json_id(&json, "cpu", cpu);
	return json;
}

static void packet_json(const struct packet *packet, FILE *out)
{
	struct json json =
		begin_object(out, "packet", packet->source, packet->trace_id, packet->cpu);

	json_uint(&json, "offset", packet->offset);
	json_string(&json, "packet", packet->name);
	json_string(&json, "text", packet->text);
	fputs(",\"bytes\":\"", out);
	put_hex(packet->bytes, packet->size, out);
	fputc('"', out);
	json_end_object(&json);
}

static void packet_print(const struct job *job, const struct packet *packet)
{
	size_t shown = MIN(packet->size, SHOWN_BYTES);
	FILE *out = job->out;

	print_source(job, packet->source, packet->trace_id);
	fprintf(out, " %9" PRIu64 "  ", packet->offset);
	put_hex(packet->bytes, shown, out);
	fputs(shown < packet->size ? ".." : "  ", out);
	pad_to(out, 2 * shown + 2, BYTES_WIDTH + 1);
	size_t columns = print_safely(out, packet->name);

	if (packet->text && *packet->text) {
		pad_to(out, columns, MAX(NAME_WIDTH, columns + 1));
		print_safely(out, packet->text);
	}
	fputc('\n', out);
}

static struct error *list_packet(void *context, const struct packet *packet)
{
	const struct job *job = context;

	if (job->options.json)
		packet_json(packet, job->out);
	else
		packet_print(job, packet);
	return check_written(job->out);
}

static struct error *list_gap(void *context, const struct item *gap)
{
	const struct job *job = context;

	if (job->options.json) {
		struct json json =
			begin_object(job->out, "gap", gap->source, gap->trace_id, gap->cpu);

		json_id(&json, "pid", gap->thread ? gap->thread->pid : UNKNOWN_ID);
		json_id(&json, "tid", gap->thread ? gap->thread->tid : UNKNOWN_ID);
		json_time(&json, "time", gap->time);
		gap_json(&gap->gap, &json);
		json_end_object(&json);
	} else {
		print_source(job, gap->source, gap->trace_id);
		fputs("  ", job->out);
		gap_print(&gap->gap, job->out);
		fputc('\n', job->out);
	}
	return check_written(job->out);
}

static struct error *finish(void *context, struct account *account)
{
	struct job *job = context;

	job->summary = (struct summary){ job->recording, .account = account };
	struct error *error = job->observer.conclude(job->observer.context);

	job->summary.account = NULL; /* it does not outlive this call */
	return error;
}

static struct error *write_packets(struct job *job)
{
	const struct packet_visitor visitor = { list_packet, list_gap, job };

	return packets_list(job->recording, &job->options.filter.cpus, &visitor, finish);
}

const struct output packets_view = {
	.name = "packets",
	.help = "the trace itself; needs no code",
	.needs = { STAGE_RECORDING },
	.write = write_packets,
};
