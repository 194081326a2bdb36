/* The CoreSight components, their wiring, and the CPUs that feed them. */
#pragma once

#include <pthread.h>

#include "vboard/model/cpu.h"
#include "vboard/model/tmc.h"

#define MAX_CPUS 8
#define MAX_DEVICES 32
#define MAX_OUTPUTS 2

enum device_kind {
	DEVICE_ETM,
	DEVICE_FUNNEL,
	DEVICE_REPLICATOR,
	DEVICE_ETF,
	DEVICE_ETR,
	DEVICE_TPIU
};

struct device {
	struct board *board;
	enum device_kind kind;
	uint64_t address;
	uint8_t *window;
	uint32_t claim_tags;
	struct link {
		struct device *device;
		unsigned port;
	} outputs[MAX_OUTPUTS];
	unsigned output_count;
	union {
		struct etm etm;
		struct tmc tmc;
	};
};

struct board {
	struct ram ram;
	struct kernel kernel;
	struct cpu cpus[MAX_CPUS];
	struct device devices[MAX_DEVICES];
	unsigned device_count;
	pthread_mutex_t bus; /* guards everything downstream of the ETMs */
};

/*
 * These return false for what the model cannot build. `number` is an ETM's CPU, an ETF's size, or
 * whether an ETR can scatter its buffer.
 */
MUST_CHECK bool board_add_device(struct board *board, const char *kind, uint64_t address,
				 unsigned number);
MUST_CHECK bool board_add_link(struct board *board, uint64_t from, uint64_t to, unsigned port);
MUST_CHECK bool board_limit_bandwidth(struct board *board, uint64_t address, unsigned bandwidth);

/* Whether an access at this offset in a page could have a side effect; most cannot. */
bool board_watches(unsigned offset);

/* The guest has just read or written a word at this physical address. */
void board_accessed(struct board *board, struct cpu *cpu, uint64_t address, bool written);
