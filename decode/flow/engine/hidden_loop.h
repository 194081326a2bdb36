/* The hot loop that writes nothing: for a thread that has no code, and that nobody will see. */
#pragma once

#include "decode/flow/engine/loop.h"

/* Passes atoms, and the addresses that they follow while those are known to have no code. */
static inline void hidden_loop(struct etm4_parser *parser, const struct target_cache *cache,
			       uint64_t *last_address)
{
	for (uint64_t address;; *last_address = address) {
		while (*parser->next >= ETM4_FIRST_ATOM)
			parser->next++;
		const uint8_t *after = read_address(parser->next, parser->history, &address);

		if (!after || after >= parser->end || *after < ETM4_FIRST_ATOM ||
		    cache->no_code[no_code_slot(address)] != address)
			return;
		push_address(parser->history, address);
		parser->next = after;
	}
}
