# The tests and the linters. Another file adds what the tests need built to `quick-programs`, or to
# `test-programs` if only the board and installation tests need it. Tests run side by side, so they
# must find it up to date.
.PHONY: test test-quick test-programs quick-programs unit-programs sanitized lint
JOBS ?= $(shell nproc)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# A file's tests stay in one process, which builds the file's fixtures once and keeps its own boards.
PYTEST = $(PYTHON) -m pytest --numprocesses $(JOBS) --dist loadfile

# Each tests/unit/test_*.c is a cmocka program; the other files there are their helpers.
UNIT_SOURCES := $(wildcard tests/unit/test_*.c)
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))

$(BUILD)/unit.a: $(call objects,$(UNIT_HELPERS))
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/unit.a $(BUILD)/core.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lcmocka $(HOST_LIBS)

unit-programs: $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)

sanitized:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized CFLAGS='$(SANITIZE)' \
		$(BUILD)/sanitized/cstrace unit-programs

quick-programs: all unit-programs
test-programs: quick-programs sanitized

test: ## install missing packages, then run every test (TESTS=tests/cli runs some)
	@scripts/install-packages build board 'test*'
	@$(MAKE) --no-print-directory -j$(JOBS) test-programs
	@$(PYTEST) $(TESTS)

test-quick: ## the unit and command-line tests alone, with no sanitizers and no virtual board
	@scripts/install-packages build board 'test*'
	@$(MAKE) --no-print-directory -j$(JOBS) quick-programs
	@TEST_BUILDS=plain $(PYTEST) $(or $(TESTS),tests/cli tests/unit)

lint: ## run the linters and type checks (FILES=... checks some)
	@scripts/install-packages build board 'test*' lint
	@BUILD='$(BUILD)' FLAGS='$(subst ','\'',$(HOST_FLAGS))' scripts/lint $(FILES)
