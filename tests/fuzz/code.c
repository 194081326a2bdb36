/* An ELF file given with --image, or else the text of kallsyms: code, symbols and lines. */
#include <elf.h>

#include "decode/image/symbols.h"
#include "decode/sideband/fill.h"
#include "tests/fuzz/harness.h"

#define KERNEL_TEXT 0xffff800008000000
#define MOST_SYMBOLS 64

static struct error *ignore_line(void *context, uint64_t start, uint64_t end,
				 struct source_line line)
{
	(void)context;
	(void)line;
	REQUIRE(start <= end);
	return NULL;
}

static void read_image(struct code *code, const struct image *image)
{
	const struct symbol *symbols, *found;
	struct source_place place;
	size_t count;
	uint64_t until;

	if (image->state != IMAGE_FOUND || failed(image_symbols(code, image, &symbols, &count)))
		return;
	for (size_t i = 0; i < MIN(count, MOST_SYMBOLS); i++) {
		REQUIRE(!i || symbols[i - 1].end <= symbols[i].start);
		if (!failed(image_symbol_at(code, image, symbols[i].start, &found, &until)) &&
		    found)
			REQUIRE(found->name && until > symbols[i].start);
		failed(image_source_at(code, image, symbols[i].start, &place));
	}
	failed(image_each_line(code, image, ignore_line, NULL));
}

static void read_code(const struct recording *recording, const struct code_options *options)
{
	struct code *code;

	if (failed(code_open(recording, options, &code)))
		return;
	struct code_tables tables = code_tables(code);

	for (size_t i = 0; i < tables.mapping_count; i++)
		failed(mapping_load(code, tables.mappings[i]));
	for (size_t i = 0; i < tables.image_count; i++)
		if (!failed(image_load(code, tables.images[i])))
			read_image(code, tables.images[i]);
	code_close(code);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file("code", data, size);
	struct source source = { .name = "CPU 0" };
	static struct sideband *empty;

	REQUIRE(empty = empty ?: sideband_new());
	struct recording recording = {
		.kind = INPUT_DUMP, .sideband = empty, .path = path, .sources = { &source, 1, 1 }
	};

	if (size >= SELFMAG && memcmp(data, ELFMAG, SELFMAG) == 0) {
		read_code(&recording, &(struct code_options){ .images = &path, .image_count = 1 });
		return 0;
	}
	AUTO_FREE char *text = strndup((const char *)data, size);
	AUTO_FCLOSE FILE *file = fopen(path, "r");

	REQUIRE(text && file);
	struct stored_code live = { CODE_KERNEL_TEXT, "[kernel]", fileno(file), .size = size,
				    .address = KERNEL_TEXT };

	recording.kind = INPUT_PERF_DATA;
	recording.traces_kernel = true;
	recording.kernel_symbols = text;
	recording.code.items = &live;
	recording.code.count = size > 0;
	read_code(&recording, &(struct code_options){ 0 });
	return 0;
}
