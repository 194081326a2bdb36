/* The data behind code.h and symbols.h, which the files of this folder share. */
#pragma once

#include <pthread.h>

#include "common/text.h"
#include "decode/image/catalog.h"
#include "decode/image/files/search.h"
#include "decode/image/spaces/view.h"
#include "elf/functions.h"

struct process {
	ARRAY(struct space) spaces; /* by time; none if nothing is known of its code */
	bool has_threads;
	bool has_copies; /* of generated code, and they have not ended */
};

struct spaces {
	range_tree overrides;            /* what --image places */
	range_tree common;               /* those and the kernel: what every space starts with */
	ARRAY(struct process) processes; /* by the index of the leader */
	ARRAY(struct space) sources;     /* of a snapshot, by index */
	uint32_t count;                  /* of the processes' */
	struct space bare, unknown;      /* with only the common code; of an unknown thread */
};

struct given_file {
	const struct binary *binary;
	bool has_address;
	uint64_t address;
	bool serves; /* it stands for files that the input names, and is placed where they are */
	ARRAY(const char *) aliases; /* recorded paths that it stands for by its address alone */
};

struct given {
	ARRAY(struct given_file) files;
	const struct binary *vmlinux; /* or NULL */
};

struct kernel {
	struct image_entry *image; /* NULL if the recording does not trace it */
	/* A symbol whose address at run time is known, which tells how far KASLR moved it. */
	const char *anchor;
	uint64_t anchor_address;
	char *kallsyms;               /* a copy, which the names below point into */
	struct elf_functions symbols; /* by address */
	struct elf_functions exports; /* what a module may call, by name */
	bool has_listed_exports;
};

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
	const struct binary *generated; /* all of the file that has the copies; or NULL */
	ARRAY(struct binary *) binaries;
	ARRAY(char *) texts;
};

/* Frees `*binary` in code_close(), and clears the variable. NULL when memory is short. */
MUST_CHECK static inline const struct binary *code_keep_binary(struct code *code,
							       struct binary **binary)
{
	return array_push(&code->binaries, *binary) ? TAKE(*binary) : NULL;
}

/* Frees `text` in code_close(). NULL if it is, or when memory is short. */
MUST_CHECK static inline const char *code_keep_text(struct code *code, char *text)
{
	if (text && array_push(&code->texts, text))
		return text;
	free(text);
	return NULL;
}

#define code_text(code, ...) code_keep_text(code, text_format(__VA_ARGS__))

/* For code_close(). Both accept NULL. */
void symbol_table_free(struct symbol_table *table);
void line_table_free(struct line_table *table);
