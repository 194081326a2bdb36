/* The file comes from someone else: no name or link in it leads out of the folder. */
#include "capture/board_file/load.h"

#include <archive.h>
#include <archive_entry.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "capture/board_file/layout.h"
#include "common/advice.h"
#include "common/file.h"

/* A trace unit has about a hundred files. */
#define MOST_ENTRIES 200000
#define MOST_BYTES (256 * MIB)
#define BLOCK_SIZE (64 * KIB)

/* Names reach the terminal as those of devices, so they are held to what sysfs uses. */
static bool is_plain_path(const char *path)
{
	for (const char *at = path; *at; at++)
		if (!isprint((unsigned char)*at))
			return false;
	return *path && *path != '/' && !strstr(path, "..");
}

static struct error *make_folders_above(struct sysfs_path path, size_t root_length)
{
	for (char *slash = path.text + root_length; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		if (mkdir(path.text, 0700) != 0 && errno != EEXIST)
			return error_errno("cannot make a folder");
		*slash = '/';
	}
	return NULL;
}

static struct error *unpack_link(const char *root, const char *path, const char *target)
{
	while (strncmp(target, "../", strlen("../")) == 0)
		target += strlen("../");
	if (!is_plain_path(target))
		return error_new("the link leads out of the file");
	return symlink(sysfs_path(root, "%s", target).text, path) == 0
		       ? NULL
		       : error_errno("cannot make the link");
}

static struct error *unpack_entry(struct archive *archive, struct archive_entry *entry,
				  const char *root)
{
	const char *name = archive_entry_pathname(entry);
	struct sysfs_path path = sysfs_path(root, "%s", name);

	if (!is_plain_path(name) || !*path.text)
		return error_new("no board has such a file");
	TRY(make_folders_above(path, strlen(root)));
	if (archive_entry_filetype(entry) == AE_IFDIR)
		return NULL; /* its name ends in a slash */
	if (archive_entry_filetype(entry) == AE_IFLNK)
		return unpack_link(root, path.text, archive_entry_symlink(entry) ?: "");
	if (archive_entry_filetype(entry) != AE_IFREG)
		return error_new("it is no file, folder or link");

	AUTO_CLOSE int fd = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_errno("cannot make the file");
	return archive_read_data_into_fd(archive, fd) == ARCHIVE_OK
		       ? NULL
		       : error_new("%s", archive_error_string(archive) ?: "it is cut short");
}

static struct error *unpack(struct archive *archive, const char *root)
{
	struct archive_entry *entry;
	uint64_t bytes = 0;

	for (int count = 0;; count++) {
		int status = archive_read_next_header(archive, &entry);

		if (status == ARCHIVE_EOF)
			return NULL;
		if (status != ARCHIVE_OK || !archive_entry_pathname(entry))
			return error_new("%s", archive_error_string(archive) ?: "it is damaged");
		bytes += MIN((uint64_t)archive_entry_size(entry), MOST_BYTES + 1);
		if (count == MOST_ENTRIES || bytes > MOST_BYTES)
			return error_new("it holds more than %d files or %d MiB", MOST_ENTRIES,
					 (int)(MOST_BYTES / MIB));

		struct error *error = unpack_entry(archive, entry, root);

		if (error)
			return error_context(error, "%s", archive_entry_pathname(entry));
	}
}

static void archive_release(struct archive **archive)
{
	archive_read_free(*archive);
}

static struct error *not_a_board_file(void)
{
	return error_hint(error_new("it is not a board file"), ADVICE_SAVE_BOARD);
}

static struct error *load(int fd, struct saved_board *board)
{
	CLEANUP(archive_release) struct archive *archive = archive_read_new();
	struct sysfs_path root = sysfs_path(temporary_folder(), "cstrace-board.XXXXXX");

	TRY_ALLOC(archive);
	if (archive_read_support_filter_gzip(archive) != ARCHIVE_OK ||
	    archive_read_support_format_tar(archive) != ARCHIVE_OK ||
	    archive_read_open_fd(archive, fd, BLOCK_SIZE) != ARCHIVE_OK)
		return not_a_board_file();
	if (!mkdtemp(root.text))
		return error_errno("cannot make a folder in %s", temporary_folder());
	board->root = sysfs_resolve(root.text, "");
	TRY(unpack(archive, board->root.text));

	int64_t version = sysfs_number_or(board->root.text, BOARD_FILE_MARK, 0);

	if (version > BOARD_FILE_VERSION)
		return error_new("a later cstrace made it");
	return version > 0 ? NULL : not_a_board_file();
}

struct error *saved_board_open(const char *path, struct saved_board *board)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_errno("cannot open %s", path);

	struct error *error = load(fd, board);

	return error ? error_context(error, "%s", path) : NULL;
}

void saved_board_close(struct saved_board *board)
{
	if (*board->root.text)
		remove_tree(board->root.text);
}

static struct error *add_finding(struct exam *exam, char *text)
{
	const char *verdict = strsep(&text, "\n"), *message = strsep(&text, "\n");
	const char *fix = strsep(&text, "\n");

	if (!message || *verdict < '0' + VERDICT_OK || *verdict > '0' + VERDICT_ERROR)
		return error_new("the board file's self-test is damaged");
	TRY(exam_find(exam, *verdict - '0', "%s", message));
	return fix && *fix ? exam_fix(exam, "%s", fix) : NULL;
}

struct error *saved_board_self_test(const struct saved_board *board, struct diagnosis *diagnosis)
{
	struct exam exam = { .diagnosis = diagnosis, .check = CHECK_SELF_TEST };
	struct sysfs_path folder = sysfs_path(board->root.text, BOARD_FILE_FINDINGS);
	AUTO_NAMES struct sysfs_names names = { 0 };

	TRY(sysfs_list(folder.text, "", &names));
	if (names.count && diagnosis_is_good(diagnosis))
		diagnosis_drop_open_questions(diagnosis);
	array_for_each (name, &names) {
		AUTO_FREE char *text = NULL;

		TRY(sysfs_read_text(folder.text, *name, &text));
		TRY(add_finding(&exam, text));
	}
	return NULL;
}
