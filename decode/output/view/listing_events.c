/* Words the items that lie between ranges: gaps, exceptions, contexts and messages. */
#include <inttypes.h>

#include "common/text.h"
#include "common/units.h"
#include "decode/output/view/listing.h"

static void json_known_address(struct json *json, const char *key, uint64_t address)
{
	if (address == UNKNOWN_ADDRESS)
		json_null(json, key);
	else
		json_address(json, key, address);
}

static void json_wide_id(struct json *json, const char *key, int64_t id)
{
	if (id == UNKNOWN_ID)
		json_null(json, key);
	else
		json_int(json, key, id);
}

static void print_place(const char *before, const struct place *place, FILE *out)
{
	if (place->address == UNKNOWN_ADDRESS)
		return;
	fprintf(out, "%s%" PRIx64 "%s", before, place->address, place->image ? " " : "");
	place_print_name(place, out);
}

void gap_json(const struct gap *gap, struct json *json)
{
	json_string(json, "reason", gap_reason_name(gap->reason));
	json_known_address(json, "address", gap->address);
	if (gap->bytes)
		json_uint(json, "bytes", gap->bytes);
	else
		json_null(json, "bytes");
	json_time(json, "duration", gap->duration);
	json_string(json, "cause", gap->cause);
	json_string(json, "fix", gap->fix);
}

void gap_print(const struct gap *gap, FILE *out)
{
	fprintf(out, "** gap: %s", gap_reason_name(gap->reason));
	if (gap->address != UNKNOWN_ADDRESS)
		fprintf(out, " at %" PRIx64, gap->address);
	if (gap->duration != UNKNOWN_TIME && gap->duration)
		fprintf(out, " for %s", format_duration(gap->duration).text);
	if (gap->bytes)
		fprintf(out, ", %s", format_size(gap->bytes).text);
	fputs(": ", out);
	print_safely(out, gap->cause);
}

static void context_json(const struct context *context, struct json *json)
{
	json_id(json, "exception_level", context->exception_level);
	json_bool(json, "secure", context->secure);
	json_int(json, "bits", context->is_64bit ? 64 : 32);
	json_wide_id(json, "context_id", context->context_id);
	json_wide_id(json, "vmid", context->vmid);
}

static void context_print(const struct context *context, FILE *out)
{
	fputs("-- context: ", out);
	if (context->exception_level != UNKNOWN_ID)
		fprintf(out, "EL%d, ", context->exception_level);
	fprintf(out, "%s, %s", context->secure ? "secure" : "non-secure",
		context->is_64bit ? "AArch64" : "AArch32");
	if (context->context_id != UNKNOWN_ID)
		fprintf(out, ", context ID %" PRId64, context->context_id);
	if (context->vmid != UNKNOWN_ID)
		fprintf(out, ", VMID %" PRId64, context->vmid);
}

static void software_json(const struct software *message, struct json *json)
{
	json_id(json, "master", message->master);
	json_id(json, "channel", message->channel);
	json_uint(json, "bits", message->bits);
	if (message->bits)
		json_address(json, "value", message->value);
	else
		json_null(json, "value");
	json_bool(json, "marked", message->marked);
}

static void software_print(const struct software *message, FILE *out)
{
	fputs("-- software:", out);
	if (message->master != UNKNOWN_ID)
		fprintf(out, " master %d,", message->master);
	if (message->channel != UNKNOWN_ID)
		fprintf(out, " channel %d,", message->channel);
	if (message->bits)
		fprintf(out, " 0x%0*" PRIx64 "%s", message->bits / 4, message->value,
			message->marked ? ", marked" : "");
	else
		fputs(" marker", out);
}

static void event_json(const struct item *item, const struct place *place, struct json *json)
{
	switch (item->kind) {
	case ITEM_GAP:
		gap_json(&item->gap, json);
		break;
	case ITEM_EXCEPTION:
		json_string(json, "name", item->exception.name);
		json_uint(json, "number", item->exception.number);
		/* fall through */
	case ITEM_ADDRESS:
		json_known_address(json, "address", place->address);
		place_json(place, json, "");
		break;
	case ITEM_CONTEXT:
		context_json(&item->context, json);
		break;
	case ITEM_CYCLES:
		json_uint(json, "cycles", item->cycles);
		break;
	case ITEM_SOFTWARE:
		software_json(&item->software, json);
		break;
	default:
		break;
	}
}

static void event_print(const struct item *item, const struct place *place, FILE *out)
{
	switch (item->kind) {
	case ITEM_GAP:
		gap_print(&item->gap, out);
		break;
	case ITEM_EXCEPTION:
		fprintf(out, "-- exception: %s", item->exception.name);
		if (item->exception.type == EXCEPTION_OTHER)
			fprintf(out, " (0x%" PRIx32 ")", item->exception.number);
		print_place(", returns to ", place, out);
		break;
	case ITEM_EXCEPTION_RETURN:
		fputs("-- exception return", out);
		break;
	case ITEM_TRACE_ON:
		fputs("-- trace on", out);
		break;
	case ITEM_CONTEXT:
		context_print(&item->context, out);
		break;
	case ITEM_ADDRESS:
		print_place("-- at ", place, out);
		break;
	case ITEM_CYCLES:
		fprintf(out, "-- %s cycle%s", format_count(item->cycles).text,
			plural(item->cycles));
		break;
	case ITEM_SOFTWARE:
		software_print(&item->software, out);
		break;
	default:
		break;
	}
}

struct error *listing_place(const struct listing *listing, const struct item *item,
			    uint64_t address, struct place *place)
{
	const struct mapping *mapping =
		address == UNKNOWN_ADDRESS ? NULL : listing_mapping(listing, item, address);

	return place_find(listing->feed->code, mapping, address, place);
}

struct error *listing_event(struct listing *listing, const struct item *item)
{
	static const char *const types[] = {
		[ITEM_GAP] = "gap",
		[ITEM_EXCEPTION] = "exception",
		[ITEM_EXCEPTION_RETURN] = "exception-return",
		[ITEM_TRACE_ON] = "trace-on",
		[ITEM_CONTEXT] = "context",
		[ITEM_ADDRESS] = "address",
		[ITEM_CYCLES] = "cycles",
		[ITEM_SOFTWARE] = "software",
	};
	const struct origin origin = origin_of(item);
	uint64_t address = item->kind == ITEM_EXCEPTION ? item->exception.address
			   : item->kind == ITEM_ADDRESS ? item->address
							: UNKNOWN_ADDRESS;
	struct place place;
	struct json json;

	TRY(listing_place(listing, item, address, &place));
	TRY(listing_begin_line(listing, types[item->kind], &origin, &json));
	if (listing->json)
		event_json(item, &place, &json);
	else
		event_print(item, &place, listing->out);
	return listing_end_line(listing, &json);
}
