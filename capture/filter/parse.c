/* Reading a filter's text, and finding the code that it names. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "capture/code/kallsyms.h"
#include "capture/filter/filter.h"
#include "capture/topology/sysfs.h"
#include "common/text.h"
#include "common/units.h"
#include "elf/bounds.h"
#include "elf/functions.h"

#define FORMS "a filter is FUNCTION, FUNCTION@FILE, FILE+0xOFFSET, FILE or 0xSTART-0xEND"
#define LIBRARY_FOLDERS                                                                            \
	"/usr/local/lib:/lib/aarch64-linux-gnu:/usr/lib/aarch64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib"

/* What is looked for: a function, a whole file, or a function in a given file. */
struct search {
	const char *function, *file;
	uint64_t address; /* in the file, of a function that has no name; or 0 */
	const struct filter_context *context;
	struct filter *filter;
	bool found;
};

static struct error *place_at(struct filter *filter, uint64_t start, uint64_t end,
			      const struct filter_context *context)
{
	if (end - 1 >= FIRST_KERNEL_ADDRESS && !context->kernel)
		return error_hint(error_usage("that is the kernel's code, which is not traced"),
				  "add --kernel");
	filter->range = (struct address_range){ start, end };
	filter->placed = true;
	return NULL;
}

static struct error *parse_range(char *first, struct filter *filter,
				 const struct filter_context *context)
{
	char *second = first;
	uint64_t start, end;

	strsep(&second, "-");
	if (!second)
		return error_hint(error_usage("a range needs an end"), FORMS);
	TRY(parse_number(first, UINT64_MAX, &start));
	TRY(parse_number(second, UINT64_MAX, &end));
	if (end <= start)
		return error_usage("the range must end after it starts");
	return place_at(filter, start, end, context);
}

static struct error *find_addresses(const struct elf_file *elf, const struct search *search,
				    struct address_range *range)
{
	const char *function_name = search->function;
	struct elf_function function;

	if (search->address)
		return elf_function_bounds(elf, search->address, &range->start, &range->end);
	if (function_name) {
		TRY(elf_function_find(elf, function_name, &function));
		if (function.type == STT_GNU_IFUNC)
			return error_hint(
				error_new("%s only chooses among several versions of itself",
					  function_name),
				"name one of those, or the whole file");
		*range = (struct address_range){ function.start, function.end };
		return NULL;
	}
	*range = (struct address_range){ UINT64_MAX, 0 };
	array_for_each (segment, &elf->segments) {
		if (segment->executable) {
			range->start = MIN(range->start, segment->address);
			range->end = MAX(range->end, segment->address + segment->size);
		}
	}
	return range->end ? NULL : error_new("%s holds no code", elf->name);
}

static struct error *search_file(struct search *search, int fd, const struct mapped_file *file)
{
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };
	struct filter *filter = search->filter;
	struct address_range range;

	TRY(elf_file_open(fd, file->path, &elf));
	TRY(find_addresses(&elf, search, &range));
	search->found = true;
	if (elf.type == ET_EXEC)
		return place_at(filter, range.start, range.end, search->context);
	if (!search->context->program && !search->context->pid)
		return error_hint(
			error_usage("%s is at another address in each process", file->path),
			"name the process too, with -- COMMAND or --pid");
	if (!elf_file_offset_of(&elf, range.start, &filter->in_file.start))
		return error_new("%s does not load that code", file->path);
	filter->in_file.end = filter->in_file.start + (range.end - range.start);
	filter->device = makedev(file->major, file->minor);
	filter->inode = file->inode;
	TRY_ALLOC(filter->file_name = strdup(basename(file->path)));
	return NULL;
}

static struct error *search_path(struct search *search, const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	AUTO_FREE char *real = fd < 0 ? NULL : realpath(path, NULL);
	struct stat status;

	if (!real || fstat(fd, &status) != 0)
		return error_errno("cannot open %s", path);
	return search_file(search, fd,
			   &(struct mapped_file){ major(status.st_dev), minor(status.st_dev),
						  status.st_ino, real });
}

static struct error *search_mapping(void *context, const struct record *record)
{
	struct search *search = context;
	struct mapped_file file;

	if (search->found || !mapped_file_of(record, &file))
		return NULL;
	if (search->file && strcmp(search->file, file.path) != 0 &&
	    strcmp(search->file, basename(file.path)) != 0)
		return NULL;

	AUTO_CLOSE int fd = open_file_of(record, 0);
	struct error *error = fd < 0 ? NULL : search_file(search, fd, &file);

	if (search->file || search->found)
		return error;
	error_free(error);
	return NULL;
}

static struct error *search_process(struct search *search)
{
	struct capture_output output = { .record = search_mapping, .taker = search };

	if (!search->context->pid)
		return NULL;
	return proc_scan_process(&(struct proc_scan){ .output = &output }, search->context->pid,
				 false);
}

static struct error *search_kernel(struct search *search)
{
	uint64_t start, end;

	TRY(kallsyms_find(&search->function, &start, 1));
	if (!start)
		return NULL;
	TRY(kallsyms_next(start, &end));
	search->found = end;
	return search->found ? place_at(search->filter, start, end, search->context) : NULL;
}

/* `folders` are separated by colons. */
static struct error *search_folders(struct search *search, const char *folders)
{
	for (const char *next = folders ?: ""; *next && !search->found; next += *next == ':') {
		int length = (int)strcspn(next, ":");
		struct sysfs_path path = sysfs_path("", "%.*s/%s", length, next, search->file);

		if (*next == '/' && access(path.text, F_OK) == 0)
			TRY(search_path(search, path.text));
		next += length;
	}
	return NULL;
}

/* A name with no folder is looked for among the target's files, and then as a loader would. */
static struct error *search_named_file(struct search *search)
{
	const char *program = search->context->program;
	AUTO_FREE char *real = program ? realpath(program, NULL) : NULL;

	TRY(search_process(search));
	if (!search->found && real && strcmp(basename(real), search->file) == 0)
		TRY(search_path(search, real));
	if (!strchr(search->file, '/') && access(search->file, F_OK) != 0) {
		TRY(search_folders(search, getenv("LD_LIBRARY_PATH")));
		TRY(search_folders(search, LIBRARY_FOLDERS));
		TRY(search_folders(search, getenv("PATH")));
	}
	return search->found ? NULL : search_path(search, search->file);
}

/* A bare word is a function of the target or of the kernel, or else a file. */
static struct error *search_word(struct search *search)
{
	const struct filter_context *context = search->context;
	const char *word = search->function;
	struct error *in_program = context->program ? search_path(search, context->program) : NULL;

	if (search->found)
		return in_program;

	AUTO_FREE char *reason = strdup(in_program ? in_program->message : "no such function");

	error_free(in_program);
	TRY_ALLOC(reason);
	TRY(search_process(search));
	if (!search->found && context->kernel)
		TRY(search_kernel(search));
	*search = (struct search){ NULL, word, 0, context, search->filter, search->found };
	TRY(search_process(search));
	if (search->found)
		return NULL;
	if (access(word, F_OK) == 0)
		return search_path(search, word);
	return error_hint(error_new("%s", reason),
			  "a library's function is FUNCTION@FILE, and the kernel's needs --kernel");
}

static struct error *parse_filter(struct filter *filter, const struct filter_context *context)
{
	AUTO_FREE char *copy = strdup(filter->text);

	TRY_ALLOC(copy);
	/* Blanks are passed over, unless they are part of a file's name. */
	char *text = access(copy, F_OK) == 0 ? copy : trim_blanks(copy);
	char *at = strchr(text, '@'), *slash = strchr(text, '/'), *plus = strrchr(text, '+');
	struct search search = { .context = context, .filter = filter };

	if (!*text || (at && (at == text || !at[1])))
		return error_usage(FORMS);
	if (strncasecmp(text, "0x", 2) == 0)
		return parse_range(text, filter, context);
	if (plus && strncasecmp(skip_blanks(plus + 1), "0x", 2) == 0 && access(text, F_OK) != 0) {
		*plus = '\0';
		search.file = trim_blanks(text);
		TRY(parse_number(plus + 1, UINT64_MAX, &search.address));
		return search.address && *search.file ? search_named_file(&search)
						      : error_usage(FORMS);
	}
	if (at && (!slash || at < slash)) {
		*at = '\0';
		search.function = trim_blanks(text);
		search.file = skip_blanks(at + 1);
		return search_named_file(&search);
	}
	*(slash ? &search.file : &search.function) = text;
	return slash ? search_named_file(&search) : search_word(&search);
}

struct error *filters_add(struct filters *filters, const char *text,
			  const struct filter_context *context)
{
	TRY_ALLOC(array_push(filters, (struct filter){ .text = text }));

	struct error *error = parse_filter(array_last(filters), context);

	return error ? error_context(error, "--filter %s", text) : NULL;
}
