/* The forms are those of the gdb manual's appendix on the remote protocol. */
#include "decode/debug/transfers.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "common/text.h"
#include "decode/debug/companion.h"
#include "decode/debug/wire.h"

#define FIRST_MADE_UP_THREAD 10000000 /* above Linux's IDs */
#define LONGEST_PIECE (LONGEST_PACKET / 2 - 32)
#define MOST_OPEN_FILES 65536

/* The protocol's own numbers for errors. */
#define NO_SUCH_FILE "F-1,2"
#define BAD_DESCRIPTOR "F-1,9"
#define INVALID "F-1,16"
#define READ_ONLY "F-1,1e"

uint64_t thread_number(const struct thread *thread)
{
	return thread->tid > 0 ? (uint64_t)thread->tid : FIRST_MADE_UP_THREAD + thread->index;
}

static void put_attribute(struct packer *text, const char *name, const char *value)
{
	put_text(text, " %s=\"", name);
	for (size_t length; *value; value += MAX(length, 1)) {
		length = printable_length(value);
		if (!length)
			put_text(text, "\\x%02x", (uint8_t)*value);
		else
			put_text(text, length == 1 && !strchr("&<>\"", *value) ? "%c" : "&#%u;",
				 utf8_code(value, length));
	}
	put_text(text, "\"");
}

static void describe_target(struct packer *text)
{
	put_text(
		text,
		"<target><architecture>aarch64</architecture><feature name=\"org.gnu.gdb.aarch64.core\">");
	for (int i = 0; i <= REGISTER_LR; i++)
		put_text(text, "<reg name=\"x%d\" bitsize=\"64\"/>", i);
	put_text(text, "<reg name=\"sp\" bitsize=\"64\" type=\"data_ptr\"/>"
		       "<reg name=\"pc\" bitsize=\"64\" type=\"code_ptr\"/>"
		       "<reg name=\"cpsr\" bitsize=\"32\"/></feature></target>");
}

static void list_threads(const struct replay *replay, struct packer *text)
{
	put_text(text, "<threads>");
	array_for_each (each, &replay->threads) {
		const struct thread *thread = *each;
		const char *name = thread_name_at(thread, replay->time) ?: thread->name;

		if (!replay_has_thread(replay, thread))
			continue;
		put_text(text, "<thread id=\"%" PRIx64 "\"", thread_number(thread));
		if (name)
			put_attribute(text, "name", name);
		put_text(text, "/>");
	}
	put_text(text, "</threads>");
}

/* gdb asks for one form or the other, by the system that it takes the executable to be for. */
static void list_libraries(const struct program *program, bool is_svr4, struct packer *text)
{
	put_text(text, is_svr4 ? "<library-list-svr4 version=\"1.0\">" : "<library-list>");
	for (size_t i = 1; i < program->objects.count; i++) {
		const struct object *object = &program->objects.items[i];
		const struct elf_section *dynamic = elf_file_section(&object->elf, ".dynamic");

		if (!object->elf.segments.count)
			continue;
		put_text(text, "<library");
		put_attribute(text, "name", object->name);
		if (is_svr4)
			put_text(text,
				 " lmid=\"0\" lm=\"%zu\" l_addr=\"%#" PRIx64 "\" l_ld=\"%#" PRIx64
				 "\"/>",
				 i, object->bias, dynamic ? object->bias + dynamic->address : 0);
		else
			put_text(text, "><segment address=\"%#" PRIx64 "\"/></library>",
				 object->bias + object->elf.segments.items->address);
	}
	put_text(text, is_svr4 ? "</library-list-svr4>" : "</library-list>");
}

static bool take_piece(const char **request, uint64_t *first, uint64_t *second)
{
	return take_number(request, first) && take_word(request, ",") &&
	       take_number(request, second) && !**request;
}

struct error *answer_transfer(const struct replay *replay, const char *request,
			      struct packer *reply)
{
	AUTO_PACKER struct packer text = { 0 };
	uint64_t offset, size;

	if (take_word(&request, "features:read:target.xml:"))
		describe_target(&text);
	else if (take_word(&request, "threads:read:"))
		list_threads(replay, &text);
	else if (take_word(&request, "libraries:read:"))
		list_libraries(&replay->program, false, &text);
	else if (take_word(&request, "libraries-svr4:read:"))
		list_libraries(&replay->program, true, &text);
	else if (take_word(&request, "exec-file:read:"))
		put_text(&text, "%s", replay->program.objects.items->name);
	else
		return NULL;
	TRY(packer_check(&text));
	request = strrchr(request - 1, ':') + 1;
	if (!take_piece(&request, &offset, &size)) {
		put_text(reply, "E01");
		return NULL;
	}
	offset = MIN(offset, text.size);
	size = MIN(MIN(size, LONGEST_PIECE), text.size - offset);
	put_text(reply, offset + size < text.size ? "m" : "l");
	pack_bytes(reply, text.bytes + offset, size);
	return NULL;
}

static uint8_t *copy_of(struct image_file file)
{
	uint8_t *copy = malloc(file.size);

	return copy ? memcpy(copy, file.bytes, file.size) : NULL;
}

static bool holds_names(const struct elf_section *section, size_t file_size)
{
	const GElf_Shdr *header = &section->header;

	return (header->sh_type == SHT_STRTAB || strcmp(section->name, ".debug_str") == 0 ||
		strcmp(section->name, ".debug_line_str") == 0) &&
	       !(header->sh_flags & SHF_COMPRESSED) && header->sh_offset <= file_size &&
	       header->sh_size <= file_size - header->sh_offset;
}

/* gdb prints names as they are, so their control characters become question marks. */
static struct error *mask_names(struct image_file file, uint8_t **copy)
{
	AUTO_CLOSE_ELF struct elf_file elf = { 0 };

	error_free(elf_file_open_memory(file.bytes, file.size, "", &elf)); /* gdb will say so */
	array_for_each (section, &elf.sections) {
		size_t size = holds_names(section, file.size) ? section->header.sh_size : 0;

		for (size_t i = 0; i < size; i++) {
			size_t at = section->header.sh_offset + i;

			if (!file.bytes[at] || !iscntrl(file.bytes[at]))
				continue;
			TRY_ALLOC(*copy || (*copy = copy_of(file)));
			(*copy)[at] = '?';
		}
	}
	return NULL;
}

/* The companion is made anew when the code changes, so it is copied. */
static struct error *keep_open(struct open_files *files, struct image_file file, bool may_change)
{
	TRY_ALLOC(array_push(files, (struct open_file){ .source = file }));
	struct open_file *kept = array_last(files);

	TRY_ALLOC(!may_change || (kept->copy = copy_of(file)));
	TRY(mask_names(file, &kept->copy));
	kept->source.bytes = may_change ? kept->copy : file.bytes;
	return NULL;
}

static struct error *open_file(const struct program *program, struct open_files *files,
			       const char *request, struct packer *reply)
{
	char path[PATH_MAX] = "";
	uint64_t flags, mode;
	unsigned byte;
	int used;

	for (size_t at = 0; at + 1 < sizeof path && sscanf(request, "%2x%n", &byte, &used) == 1;
	     request += used)
		path[at++] = (char)byte;
	const struct image_file file = program_file(program, path);
	size_t number = 0;

	while (number < files->count && files->items[number].source.bytes != file.bytes)
		number++;
	if (!take_word(&request, ",") || !take_piece(&request, &flags, &mode) ||
	    number >= MOST_OPEN_FILES) {
		put_text(reply, INVALID);
	} else if (flags || !file.size) {
		put_text(reply, flags ? READ_ONLY : NO_SUCH_FILE);
	} else {
		if (number == files->count)
			TRY(keep_open(files, file, file.bytes == program->companion.bytes));
		put_text(reply, "F%zx", number);
	}
	return NULL;
}

/* Big-endian: device, inode, mode, links, user, group, rdev; size, block size, blocks; times. */
static void put_status(struct packer *reply, size_t number, uint64_t size)
{
	const uint32_t words[] = {
		1, number + 1, S_IFREG | S_IRUSR, 1, 0, 0, 0, size >> 32, size, 0, 0, 0, 0, 0, 0, 0
	};

	put_text(reply, "F%zx;", sizeof words);
	for (size_t i = 0; i < COUNT_OF(words); i++)
		pack_u32(reply, htobe32(words[i]));
}

struct error *answer_file(const struct program *program, struct open_files *files,
			  const char *request, struct packer *reply)
{
	uint64_t number, size, offset;

	if (take_word(&request, "open:"))
		return open_file(program, files, request, reply);
	if (take_word(&request, "setfs:") || take_word(&request, "close:")) {
		put_text(reply, "F0");
		return NULL;
	}
	bool is_read = take_word(&request, "pread:");

	if (!is_read && !take_word(&request, "fstat:")) {
		put_text(reply, take_word(&request, "readlink:") ? INVALID : READ_ONLY);
	} else if (!take_number(&request, &number) || number >= files->count) {
		put_text(reply, BAD_DESCRIPTOR);
	} else if (!is_read) {
		put_status(reply, number, files->items[number].source.size);
	} else if (!take_word(&request, ",") || !take_piece(&request, &size, &offset)) {
		put_text(reply, INVALID);
	} else {
		const struct open_file *kept = &files->items[number];
		const struct image_file *file = &kept->source;

		offset = MIN(offset, file->size);
		size = MIN(MIN(size, LONGEST_PIECE), file->size - offset);
		put_text(reply, "F%" PRIx64 ";", size);
		pack_bytes(reply, (kept->copy ?: file->bytes) + offset, size);
	}
	return NULL;
}

void open_files_free(struct open_files *files)
{
	array_for_each (file, files)
		free(file->copy);
	array_free(files);
}
