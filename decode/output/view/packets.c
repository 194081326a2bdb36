/* The packets view: the trace as its sources wrote it, with no need of code. */
#include <inttypes.h>

#include "common/text.h"
#include "decode/output/view/listing.h"
#include "decode/output/view/views.h"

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

static void print_source(const struct packets_view *view, int source, int trace_id)
{
	const char *name = source == UNKNOWN_ID ? "" : view->recording->sources.items[source].name;

	pad_to(view->out, print_safely(view->out, name), SOURCE_WIDTH);
	if (trace_id == UNKNOWN_ID)
		fputs("     ", view->out);
	else
		fprintf(view->out, " 0x%02x", trace_id);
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

static void packet_print(const struct packets_view *view, const struct packet *packet)
{
	size_t shown = MIN(packet->size, SHOWN_BYTES);
	FILE *out = view->out;

	print_source(view, packet->source, packet->trace_id);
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

struct error *packets_view_packet(void *context, const struct packet *packet)
{
	const struct packets_view *view = context;

	if (view->json)
		packet_json(packet, view->out);
	else
		packet_print(view, packet);
	return check_written(view->out);
}

struct error *packets_view_gap(void *context, const struct item *gap)
{
	const struct packets_view *view = context;

	if (view->json) {
		struct json json =
			begin_object(view->out, "gap", gap->source, gap->trace_id, gap->cpu);

		json_id(&json, "pid", gap->thread ? gap->thread->pid : UNKNOWN_ID);
		json_id(&json, "tid", gap->thread ? gap->thread->tid : UNKNOWN_ID);
		json_time(&json, "time", gap->time);
		gap_json(&gap->gap, &json);
		json_end_object(&json);
	} else {
		print_source(view, gap->source, gap->trace_id);
		fputs("  ", view->out);
		gap_print(&gap->gap, view->out);
		fputc('\n', view->out);
	}
	return check_written(view->out);
}
