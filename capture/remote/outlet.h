/*
 * The board's end of a stream, on standard output. Under `record --ssh` standard input comes from
 * the host: each byte is a signal to raise as a terminal would, or 0 to say that the host is there.
 */
#pragma once

#include "common/stream.h"

#define HOST_BEAT_PERIOD NS_PER_SECOND

struct outlet;

/* Refuses a terminal as standard output. */
MUST_CHECK struct error *outlet_check(void);

/*
 * Takes standard output, and leaves standard error in its place for a command to inherit. With
 * `has_host` the command's output is sent in the stream instead, its input is empty, and this
 * process and the command get SIGTERM when the host is gone. Close it also after an error.
 */
MUST_CHECK struct error *outlet_open(bool has_host, struct outlet **outlet);

struct stream_sender *outlet_stream(struct outlet *outlet);

/* Sends what the command has written so far. Accepts NULL. */
void outlet_close(struct outlet *outlet);
