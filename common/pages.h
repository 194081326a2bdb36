/* Zeroed tables that never move, and take memory only where they are used. */
#pragma once

#include "common/error.h"

/*
 * The first `small` bytes have small pages, so that a table that stays short is cheap. The rest has
 * huge ones if the kernel gives them: it is read at random, and faults are dear.
 */
MUST_CHECK struct error *pages_reserve(size_t size, size_t small, void *table);

/* Accepts NULL. */
void pages_free(void *table, size_t size);
