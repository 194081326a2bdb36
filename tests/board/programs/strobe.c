/* strobe PMU_TYPE CONFIG_ID: traces itself for a moment with a configuration of the kernel's. */
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TIMESTAMPS (1 << 28)
#define PAGE 0x1000L

int main(int count, char **words)
{
	if (count != 3)
		return 2;

	struct perf_event_attr attr = { .size = sizeof attr,
					.type = strtoul(words[1], NULL, 0),
					.config = TIMESTAMPS,
					.config2 = strtoull(words[2], NULL, 0) << 32,
					.exclude_kernel = 1,
					.disabled = 1 };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	struct perf_event_mmap_page *page =
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		return 1;
	page->aux_offset = 2 * PAGE;
	page->aux_size = 16 * PAGE;
	if (mmap(NULL, page->aux_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 2 * PAGE) ==
		    MAP_FAILED ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
		return 1;
	for (volatile int round = 0; round < 100000; round++)
		continue;
	return ioctl(fd, PERF_EVENT_IOC_DISABLE, 0) != 0;
}
