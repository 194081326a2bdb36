/* Loading, for a caller that holds the lock. */
#pragma once

#include "decode/image/state.h"

MUST_CHECK struct error *image_load_locked(struct code *code, struct image_entry *image);
