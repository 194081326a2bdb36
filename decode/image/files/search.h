/* The places where a file may be: the recording, --symfs, and the folders kept by build ID. */
#pragma once

#include "common/text.h"
#include "decode/image/files/debuginfod.h"
#include "decode/input/recording.h"

struct indexed_file {
	struct build_id build_id;
	char *path;
};

struct search {
	char *symfs; /* without a final slash; or NULL */
	char *cache; /* perf's build-ID cache, or NULL */
	ARRAY(const struct stored_code *) stored_by_id, stored_by_path;
	struct debuginfod *debuginfod; /* or NULL */
	bool indexed;
	ARRAY(struct indexed_file) index; /* the ELF files under `symfs`, by build ID */
};

/* Paths to try, in order. They need not exist. */
struct candidates {
	ARRAY(char *);
};

#define AUTO_CANDIDATES CLEANUP(candidates_free)

/* `path` came from malloc, and is NULL if memory was short. */
MUST_CHECK struct error *candidates_take(struct candidates *candidates, char *path);

#define candidates_add(candidates, ...) candidates_take(candidates, text_format(__VA_ARGS__))

void candidates_free(struct candidates *candidates);

MUST_CHECK struct error *search_open(struct search *search, const struct recording *recording,
				     const char *symfs);
void search_free(struct search *search);

/* The content that the recording holds for this mapping, or NULL. */
const struct stored_code *search_stored_file(const struct search *search,
					     const struct mapping_record *record);

/*
 * Adds the files with this build ID: anywhere under --symfs, in perf's cache, and among this
 * machine's debug files. The first call reads the headers of every file under --symfs.
 */
MUST_CHECK struct error *search_by_build_id(struct search *search, const struct build_id *id,
					    struct candidates *candidates);

/* Adds what a debuginfod server has for this build ID, if the user asked for that. */
MUST_CHECK struct error *search_servers(struct search *search, enum fetched_kind kind,
					const struct build_id *id, struct notes *notes,
					struct candidates *candidates);
