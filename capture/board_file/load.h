/* Unpacks a board file into a temporary folder, which then serves as a topology's root. */
#pragma once

#include "capture/doctor/exam.h"

/* A zeroed one stands for this machine: its root is SYSTEM_ROOT. */
struct saved_board {
	struct sysfs_path root;
};

/* Close it also after an error. */
MUST_CHECK struct error *saved_board_open(const char *path, struct saved_board *board);

#define AUTO_SAVED_BOARD CLEANUP(saved_board_close)
void saved_board_close(struct saved_board *board);

/* Adds what the self-test found on the board. */
MUST_CHECK struct error *saved_board_self_test(const struct saved_board *board,
					       struct diagnosis *diagnosis);
