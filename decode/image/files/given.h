/* The files that the user gives with --image and --vmlinux. */
#pragma once

#include "decode/image/state.h"

/* Opens them all: a mistake on the command line is an error, not a gap. */
MUST_CHECK struct error *given_open(struct code *code, const struct code_options *options);
void given_free(struct given *given);

/* Adds the files that stand for nothing in the input. Later ones hide earlier ones. */
MUST_CHECK struct error *given_place(struct code *code, range_tree *tree);

/* Tells the user if `override` hides an image whose build ID is known to be another. */
MUST_CHECK struct error *given_check_override(struct code *code, const struct mapping *override,
					      const struct image_entry *hidden);

/* Offers each of the other files to the images that it matches. */
void given_assign(struct code *code);
