# Builds cstrace for the host. Each further job has a file in mk/; `make help` lists the targets.
VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
# Debian's own Python, which sees the python3-* packages.
PYTHON ?= /usr/bin/python3

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DCSTRACE_VERSION='"$(VERSION)"' \
	-iquote . -Iinclude -pthread -Wall -Wextra
# A vector load of two fields that were just stored one by one stalls the decoder's loops.
HOST_FLAGS = $(BASE_FLAGS) -DCSTRACE_HOST -fPIC -fvisibility=hidden -fno-tree-slp-vectorize
CAPTURE_LIBS := -larchive -lelf -linih -lzstd -llzma -lz
DECODE_LIBS := -ldw -lelf -ltraceevent -linih -lzstd -llzma -liberty -lz -lm -pthread
HOST_LIBS = -lopencsd_c_api -lopencsd $(DECODE_LIBS)
# Shared, these would slow every start: libarchive loads libxml2 and ICU for formats that are not
# used, and OpenCSD and its C++ library have thousands of symbols to look up.
PROGRAM_LIBS = -Wl,--gc-sections -l:libarchive.a -lbz2 -l:libopencsd_c_api.a -l:libopencsd.a \
	-l:libstdc++.a -static-libgcc $(DECODE_LIBS)

sources = $(sort $(wildcard $(foreach folder,$(1),$(folder)/*.c $(folder)/*/*.c $(folder)/*/*/*.c)))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

SHARED_SOURCES := $(call sources,common elf)
CAPTURE_SOURCES := $(call sources,capture)
DECODE_SOURCES := $(call sources,decode)
BOARD_CLI_SOURCES := $(wildcard cli/*.c) $(call sources,cli/board)
CLI_SOURCES := $(BOARD_CLI_SOURCES) $(call sources,cli/host)
CORE_SOURCES := $(SHARED_SOURCES) $(CAPTURE_SOURCES) $(DECODE_SOURCES)

all: $(BUILD)/cstrace ## build for this machine; installs nothing

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(CC) $(HOST_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/core.a: $(call objects,$(CORE_SOURCES))
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/cstrace: $(call objects,$(CLI_SOURCES)) $(BUILD)/core.a
	@echo "  LINK  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROGRAM_LIBS)

clean: ## remove what was built; downloads stay in the cache
	rm -rf $(BUILD)

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile mk/*.mk | expand -t 14

include $(sort $(wildcard mk/*.mk))
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
