/* What a board file holds beside the copies of the board's own files. */
#pragma once

/* The first entry. It holds the format's version. */
#define BOARD_FILE_MARK "cstrace-board"
#define BOARD_FILE_VERSION 1

/* A file for each finding, by number: a line each for `enum verdict`, the message and the fix. */
#define BOARD_FILE_FINDINGS "self-test"

/* A file SINK-cpuN.bin for each trial: what the sink delivered. */
#define BOARD_FILE_TRIALS "trials"
