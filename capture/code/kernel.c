/* Copying from /proc/kcore and /proc/kallsyms, and telling perf where the kernel is mapped. */
#include "capture/code/kernel.h"

#include <inttypes.h>

#include "capture/code/kallsyms.h"
#include "capture/code/kcore.h"
#include "capture/code/trampoline.h"
#include "capture/sideband/records.h"
#include "common/advice.h"
#include "common/file.h"
#include "common/reader.h"

#define KERNEL_NOTES "/sys/kernel/notes"
#define KERNEL_NAME "[kernel]"
#define PERF_KERNEL_NAME "[kernel.kallsyms]"
#define MODULE_NAME_SIZE 64
#define NOTE_ALIGN 4

struct storing {
	struct writer *writer;
	struct notes *warnings;
	struct kcore kcore;
	struct kernel_code *stored;
};

static struct error *pass_to_writer(void *writer, const struct record *record)
{
	return writer_add_record(writer, record);
}

static struct error *tell_mapping(struct writer *writer, const char *name, uint64_t start,
				  uint64_t size, uint64_t offset)
{
	AUTO_PACKER struct packer out = { 0 };

	record_begin(&out, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL);
	pack_u32(&out, UNKNOWN_ID);
	pack_u32(&out, 0);
	pack_u64(&out, start);
	pack_u64(&out, size);
	pack_u64(&out, offset);
	pack_string(&out, name);
	return record_send(&out, UNKNOWN_ID, 0, 0,
			   &(struct capture_output){ .record = pass_to_writer, .taker = writer });
}

/* The code that runs at `start` is read from `source`. */
static struct error *store_text(struct storing *storing, const char *name, uint64_t start,
				uint64_t size, uint64_t source)
{
	AUTO_PACKER struct packer fields = { 0 };
	struct content content = { { .fd = storing->kcore.fd, .name = KCORE }, 0, size };

	if (!storing->kcore.segments.count)
		return NULL;
	if (!kcore_offset_of(&storing->kcore, source, size, &content.offset))
		return notes_add(storing->warnings, KCORE " does not show the code of %s", name);
	pack_u64(&fields, start);
	pack_u64(&fields, size);
	pack_string(&fields, name);
	return spool_add_content(writer_spool(storing->writer), TRAILER_KERNEL_TEXT, &fields,
				 content);
}

static struct build_id kernel_build_id(void)
{
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;

	error_free(file_read_all(KERNEL_NOTES, MIB, &bytes, &size));
	for (struct reader notes = reader_of(bytes ? bytes : "", size, KERNEL_NOTES, 0);
	     reader_left(&notes) && !notes.overrun;) {
		uint64_t name_size = read_u32(&notes), content_size = read_u32(&notes);
		uint32_t type = read_u32(&notes);
		const char *name = read_bytes(&notes, roundup(name_size, NOTE_ALIGN));
		const void *content = read_bytes(&notes, roundup(content_size, NOTE_ALIGN));

		if (name && content && type == NT_GNU_BUILD_ID &&
		    name_size == sizeof ELF_NOTE_GNU && memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			return build_id_of(content, content_size);
	}
	return (struct build_id){ 0 };
}

static struct error *store_kernel(struct storing *storing)
{
	static const char *const names[] = { "_stext", "_etext" };
	uint64_t bounds[COUNT_OF(names)] = { 0 };
	struct build_id id = kernel_build_id();

	error_free(kallsyms_find(names, bounds, COUNT_OF(names)));
	TRY(writer_add_build_id(storing->writer, PERF_KERNEL_NAME, &id, true));
	if (!bounds[0] || bounds[1] <= bounds[0])
		return notes_add(storing->warnings, KALLSYMS
				 " shows no addresses, so the kernel's code is not in the "
				 "recording; run as root, with kernel.kptr_restrict below 2");
	/* perf learns the kernel's displacement from the address of the symbol in this name. */
	TRY(tell_mapping(storing->writer, PERF_KERNEL_NAME "_stext", bounds[0],
			 bounds[1] - bounds[0], bounds[0]));
	TRY(store_text(storing, KERNEL_NAME, bounds[0], bounds[1] - bounds[0], bounds[0]));

	struct trampoline found = storing->stored->trampoline = trampoline_find(&storing->kcore);

	return found.address
		       ? store_text(storing, KERNEL_NAME, found.address, found.size, found.source)
		       : NULL;
}

struct module {
	char name[MODULE_NAME_SIZE + 2]; /* in brackets */
	uint64_t start, size;
};

struct modules {
	ARRAY(struct module);
};

static void modules_free(struct modules *modules)
{
	array_free(modules);
}

static int by_start(const void *one, const void *other)
{
	return COMPARE(((const struct module *)one)->start, ((const struct module *)other)->start);
}

static struct error *list_modules(struct modules *modules)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/modules", "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		char name[MODULE_NAME_SIZE];
		struct module module;

		if (sscanf(line, "%63s %" SCNu64 " %*s %*s %*s %" SCNx64, name, &module.size,
			   &module.start) != 3 ||
		    !module.start)
			continue;
		snprintf(module.name, sizeof module.name, "[%s]", name);
		TRY_ALLOC(array_push(modules, module));
	}
	array_sort(modules, by_start);
	return NULL;
}

static struct error *store_modules(struct storing *storing)
{
	CLEANUP(modules_free) struct modules modules = { 0 };

	TRY(list_modules(&modules));
	array_for_each (module, &modules) {
		/* Since Linux 6.4 the size also counts data that lies elsewhere. */
		if (module != array_last(&modules))
			module->size = MIN(module->size, module[1].start - module->start);
		if (map_find(&storing->stored->modules, module->start))
			continue;
		TRY_ALLOC(map_add(&storing->stored->modules, module->start));
		TRY(tell_mapping(storing->writer, module->name, module->start, module->size, 0));
		TRY(store_text(storing, module->name, module->start, module->size, module->start));
	}
	return NULL;
}

/* Only the symbols of code, which are less than half of them. */
static struct error *store_symbols(struct writer *writer, const struct trampoline *trampoline)
{
	AUTO_FCLOSE FILE *symbols = fopen(KALLSYMS, "re");
	AUTO_PACKER struct packer text = { 0 };
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	for (ssize_t size; symbols && (size = getline(&line, &capacity, symbols)) > 0;) {
		char *type;

		if (strtoull(line, &type, 16) && *type && type[1] && strchr("tTwW", type[1]))
			pack_bytes(&text, line, size);
	}
	if (trampoline->address) {
		char lines[128];

		pack_bytes(&text, lines,
			   snprintf(lines, sizeof lines,
				    "%" PRIx64 " t tramp_vectors\n%" PRIx64 " t tramp_exit\n",
				    trampoline->address, trampoline->exit));
	}
	if (!text.size)
		return packer_check(&text);
	TRY(spool_add(writer_spool(writer), TRAILER_KERNEL_SYMBOLS, &text));
	return spool_flush(writer_spool(writer));
}

static struct error *open_kcore(struct storing *storing)
{
	struct error *failure = kcore_open(&storing->kcore);

	if (!failure)
		return NULL;

	struct error *error =
		notes_add(storing->warnings,
			  "the kernel's live code is not in the recording (%s); it needs root and "
			  "CONFIG_PROC_KCORE. " ADVICE_VMLINUX,
			  failure->message);

	error_free(failure);
	return error;
}

static struct error *store_missing(struct storing *storing)
{
	struct kernel_code *stored = storing->stored;
	size_t modules = stored->modules.count;
	bool had_kernel = stored->has_kernel;

	TRY(open_kcore(storing));
	stored->has_kernel = true;
	if (!had_kernel)
		TRY(store_kernel(storing));
	TRY(store_modules(storing));
	return had_kernel && modules == stored->modules.count
		       ? NULL
		       : store_symbols(storing->writer, &stored->trampoline);
}

struct error *kernel_code_store(struct kernel_code *stored, struct writer *writer,
				struct notes *warnings)
{
	struct storing storing = { .writer = writer, .warnings = warnings, .stored = stored };
	struct error *error = store_missing(&storing);

	kcore_close(&storing.kcore);
	return error;
}

void kernel_code_free(struct kernel_code *stored)
{
	map_free(&stored->modules);
}
