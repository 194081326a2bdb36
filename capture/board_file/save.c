/* Chooses the files that describe a board's trace hardware, and writes the archive. */
#include "capture/board_file/save.h"

#include <archive.h>
#include <archive_entry.h>
#include <glob.h>
#include <search.h>
#include <sys/stat.h>

#include "capture/board_file/layout.h"
#include "capture/topology/device_tree.h"
#include "capture/topology/kernel_config.h"
#include "common/file.h"
#include "common/text.h"

#define LARGEST_FILE (16 * MIB)

/* Reading some attributes touches registers that may have no power. Those are saved empty. */
enum copy {
	NAME_ONLY,
	WITH_CONTENTS,
};

/* Patterns below the root, for glob(3). */
static const char *const with_contents[] = {
	CORESIGHT_DEVICES "/*/{uevent,cpu,enable_source}",
	CS_ETM_PMU "/{type,nr_addr_filters,cpu[0-9]*,format/*,sinks/*,events/*}",
	CPU_DEVICES "/{present,online}",
	CPU_DEVICES "/cpu[0-9]*/{regs/identification/*,cpuidle/state*/{name,disable}}",
	CPU_DEVICES "/cpu[0-9]*/of_node/{compatible,reg,*phandle}",
	DEVICE_TREE "/{compatible,model}",
	"sys/module/coresight*/parameters/*",
	STROBING_PARAMETERS "/*/value",
	"proc/sys/kernel/{osrelease,perf_event_paranoid,perf_event_mlock_kb}",
};

static const char *const names_only[] = {
	CORESIGHT_BUS,
	CORESIGHT_DEVICES "/*/{*,mgmt/*,trcidr/*,connections/*,../of_node,../iommu_group}",
	CS_ETM_PMU "/sinks",
	"sys/bus/{amba,platform}/drivers/*{coresight,trbe}*",
	"sys/bus/acpi/devices/ARMHC*",
	"sys/bus/platform/devices/*trbe",
	"proc/kcore",
	"dev/cpu_dma_latency",
};

struct saving {
	struct archive *archive;
	const char *path;
	struct sysfs_path root; /* with its links followed, and no slash at the end */
	void *names;            /* of the entries so far, as a tree of tsearch(3) */
	bool keeps_trace_ids;
};

static struct error *cannot_write(const struct saving *saving)
{
	return error_new("cannot write %s: %s", saving->path,
			 strerror(archive_errno(saving->archive)));
}

static void entry_release(struct archive_entry **entry)
{
	archive_entry_free(*entry);
}

/* `bytes` are a file's contents, or a link's target. */
static struct error *add_entry(struct saving *saving, const char *name, mode_t type,
			       const void *bytes, size_t size)
{
	CLEANUP(entry_release) struct archive_entry *entry = archive_entry_new();

	TRY_ALLOC(entry);
	archive_entry_set_pathname(entry, name);
	archive_entry_set_mode(entry, type | (type == S_IFREG ? 0644 : 0755));
	archive_entry_set_size(entry, (int64_t)size);
	if (type == S_IFLNK)
		archive_entry_set_symlink(entry, bytes);
	if (archive_write_header(saving->archive, entry) < ARCHIVE_WARN ||
	    (size && archive_write_data(saving->archive, bytes, size) < 0))
		return cannot_write(saving);
	return NULL;
}

static struct error *add_text(struct saving *saving, const char *name, const char *format, ...)
	PRINTF_LIKE(3, 4);

static struct error *add_text(struct saving *saving, const char *name, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_OF_ARGUMENTS(format);

	TRY_ALLOC(text);
	return add_entry(saving, name, S_IFREG, text, strlen(text));
}

/* NULL for the root itself, and for a path outside it. */
static const char *below_root(const struct saving *saving, const char *path)
{
	size_t length = strlen(saving->root.text);

	return strncmp(path, saving->root.text, length) == 0 && path[length] == '/' &&
			       path[length + 1]
		       ? path + length + 1
		       : NULL;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

static struct error *add_path(struct saving *saving, const char *path, enum copy copy);

/* The link goes up to the root and down again, so that it holds wherever the file is unpacked. */
static struct error *add_link(struct saving *saving, const char *name)
{
	struct sysfs_path target = sysfs_resolve(saving->root.text, name);
	const char *inside = below_root(saving, target.text);
	AUTO_PACKER struct packer text = { 0 };

	if (!inside)
		return NULL;
	for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
		pack_bytes(&text, "../", strlen("../"));
	pack_string(&text, inside);
	TRY(packer_check(&text));
	TRY(add_entry(saving, name, S_IFLNK, text.bytes, 0));
	return add_path(saving, target.text, NAME_ONLY);
}

static struct error *add_file(struct saving *saving, const char *name, enum copy copy)
{
	AUTO_FREE char *bytes = NULL;
	size_t size = 0;

	/* Many attributes cannot be read, or only in some states. */
	if (copy == WITH_CONTENTS && (saving->keeps_trace_ids || !strstr(name, "traceid")))
		error_free(file_read_all(sysfs_path(saving->root.text, "%s", name).text,
					 LARGEST_FILE, &bytes, &size));
	return add_entry(saving, name, S_IFREG, bytes, bytes ? size : 0);
}

/* Adds it at its real place, after the folders and links on the way there. The first add counts. */
static struct error *add_path(struct saving *saving, const char *path, enum copy copy)
{
	const char *last = strrchr(path, '/');
	struct stat status;

	if (!below_root(saving, path) || lstat(path, &status) != 0)
		return NULL;
	AUTO_FREE char *folder = strndup(path, last - path);

	TRY_ALLOC(folder);
	TRY(add_path(saving, folder, NAME_ONLY));
	struct sysfs_path real =
		sysfs_path(*folder ? sysfs_resolve(folder, "").text : "", "%s", last + 1);
	const char *name = below_root(saving, real.text);

	if (!name || strcmp(last, "/..") == 0 || tfind(name, &saving->names, compare_names))
		return NULL;
	char *kept = strdup(name);

	if (!kept || !tsearch(kept, &saving->names, compare_names)) {
		free(kept);
		return error_no_memory();
	}
	if (S_ISDIR(status.st_mode))
		return add_entry(saving, name, S_IFDIR, NULL, 0);
	return S_ISLNK(status.st_mode) ? add_link(saving, name) : add_file(saving, name, copy);
}

static struct error *add_matches(struct saving *saving, const char *folder, const char *pattern,
				 enum copy copy)
{
	CLEANUP(globfree) glob_t found = { 0 };

	TRY_ALLOC(glob(sysfs_path(folder, "%s", pattern).text, GLOB_BRACE, NULL, &found) !=
		  GLOB_NOSPACE);
	for (size_t i = 0; i < found.gl_pathc; i++)
		TRY(add_path(saving, found.gl_pathv[i], copy));
	return NULL;
}

static struct error *add_properties(const char *node, void *saving)
{
	return add_matches(saving, node, "*", WITH_CONTENTS);
}

static struct error *add_coresight_node(const char *node, void *saving)
{
	struct compatibles all = node_compatibles(node);

	if (compatibles_include(&all, "arm,coresight") ||
	    compatibles_include(&all, "arm,embedded-trace-extension") ||
	    compatibles_include(&all, "arm,trace-buffer-extension"))
		return node_walk(node, add_properties, saving);
	return NULL;
}

static struct error *add_device(struct saving *saving, const char *name)
{
	return add_matches(saving,
			   sysfs_path(saving->root.text, CORESIGHT_DEVICES "/%s", name).text,
			   "{*,mgmt/*,trcidr/*}", WITH_CONTENTS);
}

static struct error *add_hardware(struct saving *saving, const struct topology *topology)
{
	const char *root = saving->root.text;

	array_for_each (cpu, &topology->cpus)
		if (cpu->unit && cpu->online)
			TRY(add_device(saving, cpu->unit->name));
	array_for_each (sink, &topology->sinks)
		TRY(add_device(saving, sink->name));
	for (size_t i = 0; i < COUNT_OF(with_contents); i++)
		TRY(add_matches(saving, root, with_contents[i], WITH_CONTENTS));
	TRY(node_walk(sysfs_resolve(root, DEVICE_TREE).text, add_coresight_node, saving));
	for (size_t i = 0; i < COUNT_OF(names_only); i++)
		TRY(add_matches(saving, root, names_only[i], NAME_ONLY));
	return NULL;
}

/* Adds the lines of `text` that hold `word`, or those that do not. Frees `text`, if there is one.
 */
static struct error *add_lines(struct saving *saving, const char *name, char *text,
			       const char *word, bool with)
{
	AUTO_FREE char *owned = text;
	AUTO_PACKER struct packer kept = { 0 };

	if (!owned)
		return NULL;
	for (const char *line; (line = strsep(&text, "\n"));) {
		if ((strstr(line, word) != NULL) != with)
			continue;
		pack_bytes(&kept, line, strlen(line));
		pack_u8(&kept, '\n');
	}
	TRY(packer_check(&kept));
	return add_entry(saving, name, S_IFREG, kept.bytes, kept.size);
}

static struct error *add_lines_with(struct saving *saving, const char *name, const char *word)
{
	char *text = NULL;

	error_free(file_read_all(sysfs_path(saving->root.text, "%s", name).text, LARGEST_FILE,
				 &text, NULL));
	return add_lines(saving, name, text, word, true);
}

static struct error *add_kernel(struct saving *saving)
{
	struct sysfs_line release = sysfs_line(saving->root.text, "proc/sys/kernel/osrelease");

	/* Options that are strings can hold a host name, a command line or the builder's paths. */
	TRY(add_lines(saving, sysfs_path("boot", "config-%s", release.text).text,
		      kernel_config_read(saving->root.text), "\"", false));
	TRY(add_lines_with(saving, sysfs_path("lib/modules", "%s/modules.dep", release.text).text,
			   "coresight"));
	TRY(add_lines_with(saving, "proc/meminfo", "Total:"));
	TRY(add_lines_with(saving, "proc/interrupts", "arch_timer"));
	TRY(add_lines_with(saving, "proc/self/status", "CapEff:"));
	return add_lines_with(saving, "proc/self/limits", "Max locked memory");
}

static struct error *add_self_test(struct saving *saving, const struct diagnosis *diagnosis)
{
	int number = 0;

	array_for_each (finding, &diagnosis->findings)
		if (finding->check == CHECK_SELF_TEST)
			TRY(add_text(saving, sysfs_path(BOARD_FILE_FINDINGS, "%d", ++number).text,
				     "%d\n%s\n%s\n", finding->verdict, finding->message,
				     finding->fix ?: ""));
	array_for_each (trace, &diagnosis->traces)
		TRY(add_entry(
			saving,
			sysfs_path(BOARD_FILE_TRIALS, "%s-cpu%d.bin", trace->sink->name, trace->cpu)
				.text,
			S_IFREG, trace->bytes.bytes, trace->bytes.size));
	return NULL;
}

static void saving_free(struct saving *saving)
{
	archive_write_free(saving->archive);
	tdestroy(saving->names, free);
}

struct error *board_file_save(const char *path, const struct topology *topology,
			      const struct diagnosis *diagnosis)
{
	CLEANUP(saving_free)
	struct saving saving = { .archive = archive_write_new(),
				 .path = path,
				 .keeps_trace_ids = !topology->pmu.allots_trace_ids };

	TRY_ALLOC(saving.archive);
	if (*topology->root)
		saving.root = sysfs_resolve(topology->root, "");
	if (archive_write_set_format_gnutar(saving.archive) != ARCHIVE_OK ||
	    archive_write_add_filter_gzip(saving.archive) != ARCHIVE_OK ||
	    archive_write_open_filename(saving.archive, path) != ARCHIVE_OK)
		return cannot_write(&saving);
	TRY(add_text(&saving, BOARD_FILE_MARK, "%d\n", BOARD_FILE_VERSION));
	TRY(add_hardware(&saving, topology));
	TRY(add_kernel(&saving));
	TRY(add_self_test(&saving, diagnosis));
	return archive_write_close(saving.archive) == ARCHIVE_OK ? NULL : cannot_write(&saving);
}
