/* Tries each place in order, checks what is there, and words what went wrong. */
#include "decode/image/files/find.h"

#include <errno.h>

#include "common/advice.h"
#include "decode/image/files/paths.h"
#include "decode/image/state.h"

/* How much is taken on trust from a file that no build ID vouches for. */
enum trust {
	TRUST_USER, /* --image or --symfs: the user says that it is the board's */
	TRUST_PATH, /* it merely has the same path on this machine */
};

struct finder {
	struct code *code;
	struct image_entry *image;
	/* The first file that was refused. */
	const char *refused_path, *refusal;
	bool is_other_build;
};

static const char *unfitness(const struct image_entry *image, const struct binary *binary,
			     enum trust trust)
{
	if (!binary_is_elf(binary))
		return trust == TRUST_PATH || image->image.is_kernel ? "is not an ELF file" : NULL;
	if (!binary_is_for_arm(binary))
		return "is not built for Arm";
	if (!binary_has_code(binary) && !(image->image.is_kernel && image->stored))
		return "holds only debug information";
	if (image->key.is_compat && binary->elf.is_64bit)
		return "is not the one for 32-bit programs";
	if ((image->key.origin == ORIGIN_MODULE) != (binary->elf.type == ET_REL))
		return "is another kind of ELF file";
	return NULL;
}

static struct error *refuse(struct finder *finder, const char *path, const char *why,
			    bool is_other_build)
{
	TRY_ALLOC(why);
	if (finder->refusal && (finder->is_other_build || !is_other_build))
		return NULL;
	TRY_ALLOC(finder->refused_path = code_text(finder->code, "%s", path));
	finder->refusal = why;
	finder->is_other_build = is_other_build;
	return NULL;
}

static const char *describe_build(struct code *code, const struct binary *binary)
{
	if (!binary->elf.build_id.size)
		return "has no build ID";
	return code_text(code, "has build ID %.8s", build_id_format(&binary->elf.build_id).text);
}

static struct error *check(struct finder *finder, const struct binary *binary, enum trust trust,
			   bool *fits)
{
	const struct build_id *wanted = &finder->image->key.build_id;
	const char *unfit = unfitness(finder->image, binary, trust);

	*fits = false;
	/* That this machine has a /bin/sh of its own is not worth a word. */
	if (unfit)
		return trust == TRUST_PATH ? NULL : refuse(finder, binary->name, unfit, false);
	if (wanted->size && !build_id_equal(wanted, &binary->elf.build_id))
		return refuse(finder, binary->name, describe_build(finder->code, binary), true);
	*fits = true;
	return NULL;
}

void image_is_in(struct image_entry *image, const struct binary *binary, bool verified)
{
	image->binary = binary;
	image->image.state = IMAGE_FOUND;
	image->image.found_at = binary->name;
	image->image.verified = verified;
}

static struct error *try_given(struct finder *finder)
{
	struct image_entry *image = finder->image;
	bool fits;

	if (!image->given)
		return NULL;
	TRY(check(finder, image->given, TRUST_USER, &fits));
	if (fits)
		image_is_in(image, image->given, image->key.build_id.size);
	return NULL;
}

static struct error *try_stored(struct finder *finder)
{
	struct image_entry *image = finder->image;
	const struct stored_code *stored = image->stored;
	AUTO_BINARY struct binary *binary = NULL;
	bool fits = false;

	if (image->binary || !stored || stored->kind != CODE_FILE)
		return NULL;
	TRY(only_if_out_of_memory(binary_open_part(stored->fd, THE_RECORDING, stored->offset,
						   stored->size, &binary)));
	if (binary)
		TRY(check(finder, binary, TRUST_USER, &fits));
	if (!fits)
		return NULL;

	const struct binary *kept = code_keep_binary(finder->code, &binary);

	TRY_ALLOC(kept);
	image_is_in(image, kept, true);
	return NULL;
}

static struct error *try_path(struct finder *finder, const char *path, enum trust trust)
{
	AUTO_BINARY struct binary *binary = NULL;
	struct error *error = binary_open(path, &binary);
	bool is_forbidden = error && error->number == EACCES, fits = false;

	TRY(only_if_out_of_memory(error));
	if (is_forbidden && trust == TRUST_USER)
		return refuse(finder, path, "may not be read", false);
	if (binary)
		TRY(check(finder, binary, trust, &fits));
	if (!fits)
		return NULL;

	const struct binary *kept = code_keep_binary(finder->code, &binary);

	TRY_ALLOC(kept);
	image_is_in(finder->image, kept, finder->image->key.build_id.size);
	return NULL;
}

/* Empties the list. */
static struct error *try_each(struct finder *finder, struct candidates *candidates,
			      enum trust trust)
{
	array_for_each (path, candidates)
		if (!finder->image->binary)
			TRY(try_path(finder, *path, trust));
	candidates_free(candidates);
	return NULL;
}

static struct error *try_folders(struct finder *finder)
{
	struct search *search = &finder->code->search;
	struct image_entry *image = finder->image;
	const char *name = image->key.name;
	bool has_id = image->key.build_id.size;
	AUTO_CANDIDATES struct candidates paths = { 0 };

	if (search->symfs && path_stays_inside(name))
		TRY(candidates_add(&paths, "%s%s%.*s", search->symfs, *name == '/' ? "" : "/",
				   path_length(name), name));
	if (search->symfs && image->key.origin == ORIGIN_KERNEL)
		TRY(candidates_add(&paths, "%s/vmlinux", search->symfs));
	TRY(try_each(finder, &paths, TRUST_USER));
	if (!image->binary)
		TRY(search_by_build_id(search, &image->key.build_id, &paths));
	TRY(try_each(finder, &paths, TRUST_USER));
	/* With --symfs the user says that this machine's files are not the board's. */
	if (image->binary || *name != '/' || (search->symfs && !has_id))
		return NULL;
	TRY(try_path(finder, name, TRUST_PATH));
	if (!image->binary || has_id)
		return NULL;
	return notes_add(
		&image->notes,
		"%s is taken from this machine unchecked: the recording has no build ID for it",
		name);
}

static struct error *try_servers(struct finder *finder)
{
	struct code *code = finder->code;
	AUTO_CANDIDATES struct candidates paths = { 0 };

	TRY(search_servers(&code->search, FETCH_BINARY, &finder->image->key.build_id, &code->notes,
			   &paths));
	return try_each(finder, &paths, TRUST_USER);
}

struct error *image_is_missing(struct image_entry *image, const char *problem, const char *fix)
{
	TRY_ALLOC(problem && fix);
	image->binary = NULL;
	image->image.state = IMAGE_MISSING;
	image->image.found_at = NULL;
	image->image.verified = false;
	image->image.problem = problem;
	image->image.fix = fix;
	return NULL;
}

void image_is_live(struct image_entry *image)
{
	image->image.state = IMAGE_FOUND;
	image->image.found_at = THE_RECORDING;
	image->image.verified = true;
	image->image.problem = image->image.fix = NULL;
}

static const char *fix_for(const struct finder *finder)
{
	const struct image_key *key = &finder->image->key;

	if (key->origin == ORIGIN_KERNEL)
		return ADVICE_FIND_KERNEL;
	if (key->name[0] == '[' && key->origin == ORIGIN_FILE && !key->build_id.size)
		return ADVICE_COPY_OF_VDSO;
	if (finder->is_other_build)
		return ADVICE_FIND_BUILD;
	if (finder->code->search.symfs)
		return ADVICE_COPY_TO_SYMFS;
	return ADVICE_FIND_FILE;
}

static struct error *give_up(struct finder *finder, const char *what)
{
	struct code *code = finder->code;
	struct image_entry *image = finder->image;
	const char *problem = finder->refusal ? code_text(code, "%s not found: %s %s", what,
							  finder->refused_path, finder->refusal)
					      : code_text(code, "%s not found", what);

	TRY(image_is_missing(image, problem, fix_for(finder)));
	if (finder->is_other_build) {
		image->image.state = IMAGE_WRONG;
		image->image.found_at = finder->refused_path;
	}
	return NULL;
}

struct error *find_file(struct code *code, struct image_entry *image)
{
	struct finder finder = { .code = code, .image = image };
	const struct image_key *key = &image->key;
	const char *what = key->build_id.size ? code_text(code, "%s (build ID %.8s)", key->name,
							  build_id_format(&key->build_id).text)
					      : key->name;

	TRY_ALLOC(what);
	TRY(try_given(&finder));
	/* The user must hear of this even if the right file turns up, unless it serves as debug
	 * file. */
	if (finder.refusal && binary_has_code(image->given))
		TRY(notes_add(&image->notes, "%s is not used for %s: it %s", finder.refused_path,
			      what, finder.refusal));
	TRY(try_stored(&finder));
	if (!image->binary)
		TRY(try_folders(&finder));
	if (!image->binary)
		TRY(try_servers(&finder));
	return image->binary ? NULL : give_up(&finder, what);
}
