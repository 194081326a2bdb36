/*
 * A board file is a tar archive of what `list` and `doctor` read below a board's root, with the
 * self-test's findings and trace. It holds nothing of the owner's programs, processes or identity.
 */
#pragma once

#include "capture/doctor/exam.h"

MUST_CHECK struct error *board_file_save(const char *path, const struct topology *topology,
					 const struct diagnosis *diagnosis);
