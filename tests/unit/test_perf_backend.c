/*
 * The perf back end on TRBEs, which the virtual board lacks. The test stands in for the kernel: it
 * answers perf_event_open with a file, and writes AUX records there as the TRBE driver does.
 */
#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "capture/backend/backend.h"
#include "capture/sideband/records.h"
#include "tests/unit/machine.h"
#include "tests/unit/unit.h"

#define RING_SIZE (64 * KIB)
#define RAW PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW

/* The last event that was opened. */
static struct {
	struct perf_event_attr attr;
	struct perf_event_mmap_page *page;
	int fd, opened, enabled;
} event;

#define FILE_SIZE (4 * MIB)

long syscall(long number, ...)
{
	va_list arguments;

	if (number != SYS_perf_event_open) {
		errno = ENOSYS;
		return -1;
	}
	va_start(arguments, number);
	event.attr = *va_arg(arguments, struct perf_event_attr *);
	va_end(arguments);
	event.fd = memfd_create("event", 0);
	assert_int_equal(ftruncate(event.fd, FILE_SIZE), 0);
	if (event.page)
		munmap(event.page, FILE_SIZE);
	event.page = mmap(NULL, FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event.fd, 0);
	event.opened++;
	return event.fd;
}

int ioctl(int fd, unsigned long request, ...)
{
	event.enabled += fd == event.fd && request == PERF_EVENT_IOC_ENABLE;
	return 0;
}

static void publish(size_t size, uint64_t flags, char filler)
{
	struct perf_event_mmap_page *page = event.page;
	struct {
		struct perf_event_header header;
		uint64_t offset, size, flags;
		struct sample_id id;
	} record = { { PERF_RECORD_AUX, 0, sizeof record },
		     page->aux_head,
		     size,
		     RAW | flags,
		     { .time = capture_now() } };

	memset((char *)page + page->aux_offset + page->aux_head % page->aux_size, filler, size);
	page->data_offset = getpagesize();
	memcpy((char *)page + page->data_offset + page->data_head, &record, sizeof record);
	page->aux_head += size;
	page->data_head += sizeof record;
}

struct rig {
	struct machine machine;
	struct topology *topology;
	struct plan plan;
	struct notes notes;
	struct backend *backend;
	char seen[256];
};

#define AUTO_RIG CLEANUP(rig_free)

static void rig_free(struct rig *rig)
{
	assert_ok(backend_close(rig->backend));
	plan_free(&rig->plan);
	topology_free(rig->topology);
	notes_free(&rig->notes);
	machine_destroy(&rig->machine);
}

static void start(struct rig *rig, bool pauses)
{
	struct trace_request request = { .buffer_size = RING_SIZE,
					 .streams = true,
					 .pauses = pauses };

	rig->machine = machine_ete_server();
	machine_write(&rig->machine, CS_ETM_PMU "/format/timestamp", "config:4-7");
	machine_set(&rig->machine, "ete120", "mgmt/trcconfig", "0x8080");
	machine_remove(&rig->machine, CORESIGHT_DEVICES "/ete120/mgmt/trctraceid");
	cpu_list_add(&request.cpus, 120);
	rig->topology = machine_topology(&rig->machine);
	assert_ok(plan_make(rig->topology, &request, (struct rights){ true, true, true },
			    &rig->plan));
	assert_ok(backend_open(&(struct backend_setup){ &rig->plan, "a test", NULL, &rig->notes },
			       &rig->backend));
	assert_ok(backend_start(rig->backend));
}

static struct error *note_chunk(void *taker, const struct trace_chunk *chunk)
{
	char *seen = ((struct rig *)taker)->seen;

	sprintf(seen + strlen(seen), "%zu%c%s ", chunk->size,
		((const char *)chunk->bytes)[chunk->size - 1],
		chunk->flags & PERF_AUX_FLAG_COLLISION ? "!" : "");
	return NULL;
}

static struct error *note_loss(void *taker, const struct trace_loss *loss)
{
	char *seen = ((struct rig *)taker)->seen;

	sprintf(seen + strlen(seen), "%s@%d ",
		loss->cause == TRAILER_LOSS_RING_FULL ? "full" : "other", loss->cpu);
	return NULL;
}

static const char *deliver(struct rig *rig)
{
	*rig->seen = '\0';
	assert_ok(backend_deliver(
		rig->backend,
		&(struct capture_output){ .chunk = note_chunk, .loss = note_loss, .taker = rig }));
	return rig->seen;
}

TEST(a_trbe_hands_over_each_quarter_of_its_ring_while_it_runs)
{
	AUTO_RIG struct rig rig = { 0 };

	start(&rig, false);
	assert_int_equal(event.attr.aux_watermark, RING_SIZE / 4);
	publish(RING_SIZE / 4, PERF_AUX_FLAG_COLLISION, 'a');
	publish(RING_SIZE / 4, PERF_AUX_FLAG_COLLISION, 'b');
	assert_string_equal(deliver(&rig), "16384a! 16384b! ");
	assert_int_equal(event.page->aux_tail, RING_SIZE / 2);
	assert_false(backend_is_full(rig.backend));
}

TEST(timestamps_come_every_4096_cycles_where_the_driver_takes_an_exponent)
{
	AUTO_RIG struct rig rig = { 0 };

	start(&rig, false);
	assert_int_equal(1 << ((event.attr.config >> 4 & 0xf) - 1), 4096);
	assert_true(event.attr.exclude_guest);
}

TEST(a_full_ring_is_a_loss_of_its_own_and_the_trbe_is_started_again)
{
	AUTO_RIG struct rig rig = { 0 };

	start(&rig, false);
	event.enabled = 0;
	publish(RING_SIZE, PERF_AUX_FLAG_COLLISION, 'a');
	publish(0, PERF_AUX_FLAG_TRUNCATED, 0);
	assert_string_equal(deliver(&rig), "full@120 65536a! ");
	assert_int_equal(event.enabled, 1);
}

TEST(pauses_come_before_a_trbe_can_reach_its_watermark_or_the_end_of_its_ring)
{
	AUTO_RIG struct rig rig = { 0 };

	start(&rig, true);
	assert_int_equal(event.attr.aux_watermark, RING_SIZE);
	usleep(RING_SIZE / FASTEST_TRACE);
	assert_true(backend_is_full(rig.backend));
	event.opened = 0;
	for (int round = 1; round <= 6; round++) {
		assert_true(event.page->aux_head + RING_SIZE / 2 <= RING_SIZE);
		publish(20000, 0, 'a');
		assert_ok(backend_stop(rig.backend));
		assert_ok(backend_start(rig.backend));
		assert_string_equal(deliver(&rig), "20000a ");
		assert_int_equal(event.opened, round / 2);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_trbe_hands_over_each_quarter_of_its_ring_while_it_runs),
		cmocka_unit_test(
			timestamps_come_every_4096_cycles_where_the_driver_takes_an_exponent),
		cmocka_unit_test(a_full_ring_is_a_loss_of_its_own_and_the_trbe_is_started_again),
		cmocka_unit_test(
			pauses_come_before_a_trbe_can_reach_its_watermark_or_the_end_of_its_ring),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
