/* Looks an address up and words it. */
#include "decode/output/place.h"

#include <inttypes.h>

#include "common/text.h"

struct error *place_find(struct code *code, const struct mapping *mapping, uint64_t address,
			 struct place *place)
{
	uint64_t until;

	*place = (struct place){ .address = address };
	if (!mapping || address < mapping->start || address >= mapping->end)
		return NULL;
	TRY(mapping_load(code, mapping));
	place->image = mapping->region->image;
	if (place->image->state != IMAGE_FOUND)
		return NULL;
	place->file_address = mapping->region->file_address + (address - mapping->start);
	return image_symbol_at(code, place->image, place->file_address, &place->symbol, &until);
}

static size_t print_offset(FILE *out, uint64_t offset)
{
	return offset ? fprintf(out, "+0x%" PRIx64, offset) : 0;
}

size_t place_print_name(const struct place *place, FILE *out)
{
	size_t columns;

	if (place->symbol) {
		columns = print_safely(out, place->symbol->name);
		return columns + print_offset(out, place->file_address - place->symbol->start);
	}
	if (!place->image)
		return 0;
	columns = print_safely(out, basename(place->image->name));
	/* An address that is the file's own has been shown already. */
	if (place->file_address != place->address)
		columns += print_offset(out, place->file_address);
	return columns;
}

void place_print_file(const struct place *place, FILE *out)
{
	if (!place->symbol)
		return;
	fputs(" (", out);
	print_safely(out, basename(place->image->name));
	fputc(')', out);
}

void place_json(const struct place *place, struct json *json, const char *prefix)
{
	char key[32];
	char *name = stpcpy(key, prefix);

	strcpy(name, "symbol");
	json_string(json, key, place->symbol ? place->symbol->name : NULL);
	strcpy(name, "offset");
	if (place->symbol)
		json_uint(json, key, place->file_address - place->symbol->start);
	else
		json_null(json, key);
	strcpy(name, "file");
	json_string(json, key, place->image ? place->image->name : NULL);
}
