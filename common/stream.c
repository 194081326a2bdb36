/* Sending whole frames, one thread at a time. */
#include "common/stream.h"

#include <errno.h>
#include <poll.h>

#define FAILURE_LOOK_MS 200

static void put(struct stream_sender *sender, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size && !sender->failure;) {
		ssize_t written = write(sender->fd, (const char *)bytes + done, size - done);

		if (written > 0)
			done += written;
		else if (written < 0 && (errno == EAGAIN || errno == EINTR))
			poll(&(struct pollfd){ sender->fd, POLLOUT, 0 }, 1, FAILURE_LOOK_MS);
		else
			sender->failure = written ? errno : EIO;
	}
}

static void send_frame(struct stream_sender *sender, struct stream_frame frame, const void *bytes)
{
	static const struct stream_header header = { STREAM_MAGIC, STREAM_VERSION, 0 };

	pthread_mutex_lock(&sender->lock);
	if (!sender->has_begun)
		put(sender, &header, sizeof header);
	sender->has_begun = true;
	put(sender, &frame, sizeof frame);
	put(sender, bytes, frame.size);
	pthread_mutex_unlock(&sender->lock);
}

struct error *stream_send(struct stream_sender *sender, enum stream_frame_kind kind,
			  uint64_t offset, const void *bytes, size_t size)
{
	for (; size > STREAM_LARGEST_FRAME; size -= STREAM_LARGEST_FRAME) {
		send_frame(sender, (struct stream_frame){ kind, STREAM_LARGEST_FRAME, offset },
			   bytes);
		bytes = (const char *)bytes + STREAM_LARGEST_FRAME;
		offset += STREAM_LARGEST_FRAME;
	}
	send_frame(sender, (struct stream_frame){ kind, size, offset }, bytes);
	errno = sender->failure;
	return errno ? error_errno("cannot write %s", sender->name) : NULL;
}
