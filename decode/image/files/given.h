/* The files that the user gives with --image and --vmlinux. */
#pragma once

#include "decode/image/catalog.h"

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

/* Opens them all: a mistake on the command line is an error, not a gap. */
MUST_CHECK struct error *given_open(struct code *code, const struct code_options *options);
void given_free(struct given *given);

/* Adds the files that stand for nothing in the input. Later ones hide earlier ones. */
MUST_CHECK struct error *given_place(struct code *code, mapping_tree *tree);

/* Tells the user if `override` hides an image whose build ID is known to be another. */
MUST_CHECK struct error *given_check_override(struct code *code, const struct mapping *override,
					      const struct image_entry *hidden);

/* Offers each of the other files to the images that it matches. */
void given_assign(struct code *code);
