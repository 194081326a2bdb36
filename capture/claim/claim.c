/* Taking and releasing claims, and finding those whose holders have died. */
#include "capture/claim/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "capture/failure.h"

#define CLAIM_PREFIX "claim-"
#define FOLDER_LOCK "lock"
#define READABLE_FOLDER 0755
#define READABLE_FILE 0644

struct claim {
	int fd;
	struct sysfs_path path;
};

/* Only a descriptor that is open for writing can hold this lock, so no other user can fake it. */
static bool is_held(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_RDLCK };

	return fd >= 0 && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

typedef struct error *claim_visitor(const char *path, const struct journal *journal,
				    const struct claim_holder *holder, void *context);

static struct error *visit_claims(const char *root, claim_visitor *visit, void *context)
{
	AUTO_NAMES struct sysfs_names names = { 0 };

	TRY(sysfs_list(root, CLAIM_FOLDER, &names));
	array_for_each (name, &names) {
		struct sysfs_path path = sysfs_path(root, CLAIM_FOLDER "/%s", *name);
		AUTO_JOURNAL struct journal journal = { 0 };

		if (strncmp(*name, CLAIM_PREFIX, strlen(CLAIM_PREFIX)) != 0)
			continue;

		/* In this order, a claim that is being released is not taken for a dead one. */
		bool alive = is_held(path.text);
		struct error *error = journal_read(path.text, &journal);

		if (error && error->number == ENOENT) {
			error_free(error);
			continue;
		}
		TRY(error);

		struct claim_holder holder = journal_holder(&journal);

		holder.alive = alive;
		TRY(visit(path.text, &journal, &holder, context));
	}
	return NULL;
}

static struct error *list_claim(const char *path __attribute__((unused)),
				const struct journal *journal __attribute__((unused)),
				const struct claim_holder *holder, void *context)
{
	TRY_ALLOC(array_push((struct claim_holders *)context, *holder));
	return NULL;
}

struct error *claims_list(const char *root, struct claim_holders *holders)
{
	return visit_claims(root, list_claim, holders);
}

/* Keeps other cstrace commands from taking or restoring claims until `*fd` is closed. */
static struct error *lock_folder(const char *root, int *fd)
{
	struct sysfs_path path = sysfs_path(root, CLAIM_FOLDER "/" FOLDER_LOCK);

	*fd = open(path.text, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (*fd < 0 || TEMP_FAILURE_RETRY(flock(*fd, LOCK_EX)) != 0)
		return error_errno("cannot lock %s", path.text);
	return NULL;
}

static struct error *report_leftover(const char *path __attribute__((unused)),
				     const struct journal *journal __attribute__((unused)),
				     const struct claim_holder *holder, void *notes)
{
	if (holder->alive)
		return NULL;
	return notes_add(
		notes,
		"%s (pid %d) died and left the trace hardware changed; to restore it, run: "
		"sudo cstrace list",
		holder->command, holder->pid);
}

static struct error *restore_leftover(const char *path, const struct journal *journal,
				      const struct claim_holder *holder, void *notes)
{
	if (holder->alive)
		return NULL;

	struct error *error = journal_undo(journal);

	/* Also after a failure: a later try could undo what someone else has set up since. */
	unlink(path);
	if (error)
		return error_context(error, "cannot restore all that %s (pid %d) left changed",
				     holder->command, holder->pid);
	return notes_add(notes, "restored the settings that %s (pid %d) left when it died",
			 holder->command, holder->pid);
}

struct error *claims_restore_leftovers(const char *root, struct notes *notes)
{
	AUTO_CLOSE int lock = -1;

	if (!sysfs_exists(root, CLAIM_FOLDER))
		return NULL;

	struct error *error = lock_folder(root, &lock);
	bool may_restore = !error;

	error_free(error);
	return visit_claims(root, may_restore ? restore_leftover : report_leftover, notes);
}

static struct error *refuse_if_held(const char *path __attribute__((unused)),
				    const struct journal *journal,
				    const struct claim_holder *holder, void *devices)
{
	for (const char *const *device = devices; holder->alive && *device; device++) {
		if (!journal_has_device(journal, *device))
			continue;

		struct error *error = error_new("%s is held by %s (pid %d)", *device,
						holder->command, holder->pid);

		return error_numbered(
			error_hint(error, "wait for it, or end it: kill %d", holder->pid), EBUSY);
	}
	return NULL;
}

struct error *claims_check_free(const char *root, const char *const *devices)
{
	return visit_claims(root, refuse_if_held, (void *)devices);
}

static struct error *make_folder(const char *root)
{
	struct sysfs_path folder = sysfs_path(root, CLAIM_FOLDER);

	mkdir(sysfs_path(root, "run").text, READABLE_FOLDER);
	if (mkdir(folder.text, READABLE_FOLDER) == 0 ? chmod(folder.text, READABLE_FOLDER) != 0
						     : errno != EEXIST)
		return error_hint(error_errno("cannot create %s", folder.text),
				  "cstrace notes there what it must restore if it is killed");
	return NULL;
}

static struct error *write_claim(struct claim *claim, const char *command,
				 const char *const *devices)
{
	struct flock lock = { .l_type = F_WRLCK };
	char pid[16];

	/* Locked before others may open it, since a reader's lock would keep ours out. */
	claim->fd = mkostemp(claim->path.text, O_CLOEXEC);
	if (claim->fd < 0 || fcntl(claim->fd, F_OFD_SETLK, &lock) != 0 ||
	    fchmod(claim->fd, READABLE_FILE) != 0)
		return error_errno("cannot create %s", claim->path.text);
	snprintf(pid, sizeof pid, "%d", getpid());
	TRY(journal_append(claim->fd, claim->path.text,
			   (struct journal_line){ VERB_HOLDER, pid, command }));
	for (; *devices; devices++)
		TRY(journal_append(claim->fd, claim->path.text,
				   (struct journal_line){ VERB_DEVICE, *devices, NULL }));
	return NULL;
}

static void drop(struct claim *claim)
{
	if (claim->fd >= 0) {
		unlink(claim->path.text);
		close(claim->fd);
	}
	free(claim);
}

struct error *claim_take(const char *root, const char *command, const char *const *devices,
			 struct claim **result)
{
	AUTO_CLOSE int lock = -1;

	TRY(make_folder(root));
	TRY(lock_folder(root, &lock));
	TRY(claims_check_free(root, devices));

	struct claim *claim = malloc(sizeof *claim);

	TRY_ALLOC(claim);
	claim->path = sysfs_path(root, CLAIM_FOLDER "/" CLAIM_PREFIX "XXXXXX");

	struct error *error = write_claim(claim, command, devices);

	if (error)
		drop(claim);
	else
		*result = claim;
	return error;
}

struct error *claim_undo_by_writing(struct claim *claim, const char *folder, const char *name,
				    const char *value)
{
	return journal_append(
		claim->fd, claim->path.text,
		(struct journal_line){ VERB_WRITE, sysfs_path(folder, "%s", name).text, value });
}

struct error *claim_keep_value(struct claim *claim, const char *folder, const char *name)
{
	struct sysfs_line value = sysfs_line(folder, name);

	return *value.text ? claim_undo_by_writing(claim, folder, name, value.text) : NULL;
}

struct error *claim_undo_by_emptying(struct claim *claim, const char *device)
{
	return journal_append(claim->fd, claim->path.text,
			      (struct journal_line){ VERB_EMPTY, device, NULL });
}

struct error *claim_release(struct claim *claim)
{
	AUTO_JOURNAL struct journal journal = { 0 };

	if (!claim)
		return NULL;

	struct error *error = journal_read(claim->path.text, &journal);

	error = error_first(error, journal_undo(&journal));
	drop(claim);
	return error ? error_context(error, "cannot restore a setting") : NULL;
}
