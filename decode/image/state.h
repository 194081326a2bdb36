/* The state behind code.h and symbols.h, which the files of this folder share. */
#pragma once

#include <pthread.h>

#include "common/text.h"
#include "decode/image/catalog.h"
#include "decode/image/files/given.h"
#include "decode/image/files/search.h"
#include "decode/image/spaces/kernel.h"
#include "decode/image/spaces/spaces.h"

struct code {
	/* Fixed once code_open() returns. */
	const struct recording *recording;
	struct catalog catalog;
	struct spaces spaces;
	struct given given;

	/* Held to load anything. It guards the rest, and the libelf handles of all binaries. */
	pthread_mutex_t lock;
	struct search search;
	struct kernel kernel;
	struct notes notes;
	ARRAY(struct binary *) binaries;
	ARRAY(char *) texts;
};

/* Frees `*binary` in code_close(), and clears the variable. NULL when memory is short. */
MUST_CHECK const struct binary *code_keep_binary(struct code *code, struct binary **binary);

/* Frees `text` in code_close(). NULL if it is, or when memory is short. */
MUST_CHECK const char *code_keep_text(struct code *code, char *text);

#define code_text(code, ...) code_keep_text(code, text_format(__VA_ARGS__))

/* image_load(), for a caller that holds the lock. */
MUST_CHECK struct error *image_load_locked(struct code *code, struct image_entry *image);
