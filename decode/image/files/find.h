/* Chooses the file for an image, among all the places where one may be. */
#pragma once

#include "decode/image/catalog.h"

#define THE_RECORDING "the recording"

/* Sets the image's `binary` if one fits, and in any case its state and what goes with that. */
MUST_CHECK struct error *find_file(struct code *code, struct image_entry *image);

/* Gives an image its state when its file is known. */
void image_is_in(struct image_entry *image, const struct binary *binary, bool verified);

/* Gives an image its state when no file can be used. A NULL text means that memory was short. */
MUST_CHECK struct error *image_is_missing(struct image_entry *image, const char *problem,
					  const char *fix);

/* Gives an image its state when the recording holds its live text. */
void image_is_live(struct image_entry *image);
