/* inih, with the settings that all our files are read with. */
#pragma once

#include <ini.h>

#include "common/base.h"

/*
 * ini_parse_stream() for lines of up to `longest_line` bytes. An indented line is not a
 * continuation, and a value comes with any comment that follows it. It stops at the first bad
 * line, and returns its number; else 0, or less than 0 when memory is short.
 */
int ini_parse_lines(ini_reader reader, void *stream, size_t longest_line, ini_handler handler,
		    void *user);
