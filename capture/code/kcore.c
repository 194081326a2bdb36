/* Reading its program headers. libelf cannot: on L4T 4.9, stat says that the file is empty. */
#include "capture/code/kcore.h"

#include <fcntl.h>

#include "common/file.h"

struct error *kcore_open(struct kcore *kcore)
{
	AUTO_CLOSE int fd = open(KCORE, O_RDONLY | O_CLOEXEC);
	Elf64_Ehdr header;

	if (fd < 0)
		return error_errno("cannot open " KCORE);
	TRY(file_read_at(fd, KCORE, 0, &header, sizeof header));
	if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phentsize != sizeof(Elf64_Phdr) ||
	    !header.e_phnum)
		return error_new(KCORE " is not that of a 64-bit kernel");
	TRY_ALLOC(array_reserve(&kcore->segments, (size_t)header.e_phnum));
	TRY(file_read_at(fd, KCORE, header.e_phoff, kcore->segments.items,
			 header.e_phnum * sizeof(Elf64_Phdr)));
	kcore->segments.count = header.e_phnum;
	kcore->fd = fd;
	fd = -1;
	return NULL;
}

static bool find(const struct kcore *kcore, bool is_physical, uint64_t address, uint64_t size,
		 uint64_t *offset)
{
	array_for_each (segment, &kcore->segments) {
		uint64_t start = is_physical ? segment->p_paddr : segment->p_vaddr;
		uint64_t into = address - start;

		if (segment->p_type == PT_LOAD && start && start != UINT64_MAX &&
		    into < segment->p_filesz && size <= segment->p_filesz - into) {
			*offset = segment->p_offset + into;
			return true;
		}
	}
	return false;
}

bool kcore_offset_of(const struct kcore *kcore, uint64_t address, uint64_t size, uint64_t *offset)
{
	return find(kcore, false, address, size, offset);
}

bool kcore_offset_of_physical(const struct kcore *kcore, uint64_t address, uint64_t size,
			      uint64_t *offset)
{
	return find(kcore, true, address, size, offset);
}

void kcore_close(struct kcore *kcore)
{
	if (kcore->segments.count)
		close(kcore->fd);
	array_free(&kcore->segments);
}
