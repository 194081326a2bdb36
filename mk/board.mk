# The static cstrace for AArch64 boards, and what the virtual board needs.
.PHONY: board board-guest
CROSS_COMPILE ?= aarch64-linux-gnu-
BOARD_CFLAGS ?= -O2 -g
BOARD_BUILD := $(BUILD)/aarch64
# A link to Debian's arm64 libraries, which are unpacked in the download cache.
SYSROOT := $(BOARD_BUILD)/sysroot
BOARD_FLAGS = $(BASE_FLAGS) -ffunction-sections -fdata-sections -ffile-prefix-map=$(CURDIR)=. \
	-idirafter $(SYSROOT)/usr/include -idirafter $(SYSROOT)/usr/include/aarch64-linux-gnu
BOARD_OBJECTS := $(patsubst %.c,$(BOARD_BUILD)/obj/%.o, \
	$(BOARD_CLI_SOURCES) $(CAPTURE_SOURCES) $(SHARED_SOURCES))

board: ## install missing packages, then build the static build/aarch64/cstrace for a board
	@scripts/install-packages cross
	@$(MAKE) --no-print-directory $(BOARD_BUILD)/cstrace

# Phony, because the cache may have been deleted, or the list of libraries may have changed.
.PHONY: board-libraries
board-libraries:
	@mkdir -p $(BOARD_BUILD)
	@folder=$$($(PYTHON) -m vboard.prepare libraries) && ln -sfn "$$folder" $(SYSROOT)

$(BOARD_BUILD)/obj/%.o: %.c | board-libraries
	@mkdir -p $(@D)
	@echo "  CC    $< (AArch64)"
	@$(CROSS_COMPILE)gcc $(BOARD_FLAGS) $(BOARD_CFLAGS) -MMD -MP -c -o $@ $<

$(BOARD_BUILD)/cstrace: $(BOARD_OBJECTS) | board-libraries
	@echo "  LINK  $@"
	@$(CROSS_COMPILE)gcc $(BOARD_CFLAGS) -static -pthread -Wl,--gc-sections -o $@ $^ \
		-L$(SYSROOT)/usr/lib/aarch64-linux-gnu $(CAPTURE_LIBS)

board-guest:
	@$(PYTHON) -m vboard.prepare guest

test-programs: $(BOARD_BUILD)/cstrace board-guest

-include $(BOARD_OBJECTS:.o=.d)
