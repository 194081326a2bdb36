/* An image's functions, read when the first is asked for. */
#pragma once

struct symbol_table;

/* Accepts NULL. */
void symbol_table_free(struct symbol_table *table);
