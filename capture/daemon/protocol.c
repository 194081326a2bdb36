/* Sending and receiving the daemon's replies. */
#include "capture/daemon/protocol.h"

#include <errno.h>

#include "common/advice.h"
#include "common/packer.h"

#define REPLY_OK "ok\n"
#define REPLY_ERROR "error\n"
#define BLOCK_SIZE (4 * KIB)

/* For all but a dump, which takes as long as its code takes to copy. */
#define PATIENCE_SECONDS 30

union file_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

struct error *socket_address(const char *path, struct sockaddr_un *address)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (!*path || strlen(path) >= sizeof address->sun_path)
		return error_usage("a socket's path must have 1 to %zu bytes",
				   sizeof address->sun_path - 1);
	memcpy(address->sun_path, path, strlen(path));
	return NULL;
}

static void send_parts(int client, const char *verdict, const char *text, int file)
{
	struct iovec parts[] = { { (char *)verdict, strlen(verdict) },
				 { (char *)text, strlen(text) } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
	union file_message control = { .bytes = { 0 } };

	if (file >= 0) {
		control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof file),
						   .cmsg_level = SOL_SOCKET,
						   .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), &file, sizeof file);
		message.msg_control = &control;
		message.msg_controllen = sizeof control;
	}
	sendmsg(client, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void reply_send(int client, const char *text, int file)
{
	send_parts(client, REPLY_OK, text, file);
}

void reply_send_error(int client, struct error *error)
{
	send_parts(client, REPLY_ERROR, error->message, -1);
	error_free(error);
}

void reply_free(struct reply *reply)
{
	free(reply->text);
	close_descriptor(&reply->file);
}

static struct error *connect_to(int fd, const char *path)
{
	struct sockaddr_un address;

	TRY(socket_address(path, &address));
	if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
		return NULL;
	if (errno == EACCES)
		return error_hint(error_new("this user may not use the daemon's socket %s", path),
				  "run it with sudo, or as a member of the group that the daemon's "
				  "configuration names");
	if (errno == ENOENT || errno == ECONNREFUSED)
		return error_hint(error_new("no daemon is running at %s", path), ADVICE_DAEMON);
	return error_errno("cannot connect to %s", path);
}

static ssize_t receive_block(int fd, struct packer *text, int *file)
{
	char block[BLOCK_SIZE];
	union file_message control;
	struct msghdr message = { .msg_iov = &(struct iovec){ block, sizeof block },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = *file < 0 ? CMSG_LEN(sizeof *file) : 0 };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(fd, &message, MSG_CMSG_CLOEXEC));

	if (size <= 0)
		return size;
	if (message.msg_controllen >= CMSG_LEN(sizeof *file) &&
	    control.header.cmsg_type == SCM_RIGHTS)
		memcpy(file, CMSG_DATA(&control.header), sizeof *file);
	pack_bytes(text, block, size);
	return size;
}

static struct error *receive(int fd, struct reply *reply)
{
	AUTO_PACKER struct packer received = { 0 };
	ssize_t size;

	while ((size = receive_block(fd, &received, &reply->file)) > 0)
		continue;
	if (size < 0 && errno == EAGAIN)
		return error_new("the daemon has not answered in %d s; is it stopped?",
				 PATIENCE_SECONDS);
	pack_u8(&received, '\0');
	TRY(packer_check(&received));

	const char *text = (const char *)received.bytes;

	if (strncmp(text, REPLY_ERROR, strlen(REPLY_ERROR)) == 0)
		return error_new("%s", text + strlen(REPLY_ERROR));
	if (strncmp(text, REPLY_OK, strlen(REPLY_OK)) != 0)
		return error_new("the daemon hung up without an answer; its log may say why");
	TRY_ALLOC(reply->text = strdup(text + strlen(REPLY_OK)));
	return NULL;
}

struct error *daemon_ask(const char *path, const char *request, struct reply *reply)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct timeval patience = { strcmp(request, REQUEST_DUMP) ? PATIENCE_SECONDS : 0, 0 };
	char line[LONGEST_REQUEST];
	int size = snprintf(line, sizeof line, "%s\n", request);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0)
		return error_errno("cannot make a socket");
	TRY(connect_to(fd, path));
	if (send(fd, line, size, MSG_NOSIGNAL) != size)
		return error_errno("cannot write to %s", path);
	return receive(fd, reply);
}
