/*
 * A stream is a recording on its way through a pipe: the writes that make FILE and FILE.part, in
 * their order. Done again on the other side, they give the very file; cut anywhere, they give what
 * a killed recorder leaves.
 *
 *   header  STREAM_MAGIC, u32 version, u32 0
 *   frames  struct stream_frame, then `size` bytes
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "common/error.h"

#define STREAM_MAGIC "CSTREAM\x1a"
#define STREAM_MAGIC_SIZE 8
#define STREAM_VERSION 1
#define STREAM_LARGEST_FRAME (64 * KIB)

enum stream_frame_kind {
	STREAM_FILE = 1,    /* bytes for FILE, at `offset` */
	STREAM_PART = 2,    /* bytes for FILE.part, at `offset` */
	STREAM_INDEX = 3,   /* struct chunk_chain: make the index of chunks at `offset` in FILE */
	STREAM_TRAILER = 4, /* u64 size: copy so much of FILE.part to `offset` in FILE */
	STREAM_END = 5,     /* FILE is whole */
	STREAM_OUTPUT = 6,  /* no part of the recording: the command's standard output */
};

struct stream_header {
	char magic[STREAM_MAGIC_SIZE];
	uint32_t version, reserved;
};

struct stream_frame {
	uint32_t kind, size;
	uint64_t offset;
};

/* Set `fd`, `name` and `lock`, and zero the rest. Any thread may send. */
struct stream_sender {
	int fd;
	const char *name;
	pthread_mutex_t lock;
	bool has_begun;
	atomic_int failure; /* an errno. Setting it also ends a wait on a non-blocking `fd` */
};

/* Sends as many frames as the bytes need. After a failure, nothing more is sent. */
MUST_CHECK struct error *stream_send(struct stream_sender *sender, enum stream_frame_kind kind,
				     uint64_t offset, const void *bytes, size_t size);
