/* Unpacks the binaries that a recording holds, into a folder for perf's --symfs. */
#pragma once

#include "decode/input/recording.h"

/* Fills the empty `folder`. `notes` tell of files that could not go to their recorded paths. */
MUST_CHECK struct error *write_symfs(const char *folder, const struct recording *recording,
				     struct notes *notes);
