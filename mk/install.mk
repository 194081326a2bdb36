# Installing, and the Debian packages.
.PHONY: install install-board install-common manual deb
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
LDCONFIG ?= ldconfig
MANUAL := $(BUILD)/manual
TO = "$(DESTDIR)$(PREFIX)"
LIB_TO = "$(DESTDIR)$(LIBDIR)"

$(MANUAL)/write: $(call objects,packaging/manual.c $(filter-out cli/main.c,$(CLI_SOURCES))) \
		$(BUILD)/core.a
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(PROGRAM_LIBS)

$(MANUAL)/cstrace.1: $(MANUAL)/write
	@echo "  MAN   $(MANUAL)"
	@for name in $$($< names); do $< page $$name >$(MANUAL)/cstrace-$$name.1 || exit; done
	@$< completion >$(MANUAL)/cstrace.bash
	@$< page >$@

manual: $(MANUAL)/cstrace.1

# $(call copy,FOLDER,TO): the files under FOLDER.
copy = (cd $(1) && find . -type f) | while read -r file; do \
	install -D -m 644 "$(1)/$$file" $(2)/"$$file" || exit; done

install-common: manual
	@install -D -m 644 -t $(TO)/share/man/man1 $(MANUAL)/*.1
	@install -D -m 644 $(MANUAL)/cstrace.bash $(TO)/share/bash-completion/completions/cstrace
	@install -D -m 644 -t $(TO)/share/doc/cstrace README.md LICENSE
	@$(call copy,docs,$(TO)/share/doc/cstrace/docs)
	@$(call copy,configs,$(TO)/share/cstrace/configs)
	@$(call copy,dts,$(TO)/share/cstrace/dts)
	@for unit in $(notdir $(wildcard packaging/*.service)); do \
		install -d $(TO)/lib/systemd/system && \
		sed 's|/usr/bin/cstrace|$(PREFIX)/bin/cstrace|' packaging/$$unit \
			>$(TO)/lib/systemd/system/$$unit || exit; done

install: all install-common ## install under DESTDIR and PREFIX (/usr/local)
	@echo "  INSTALL $(DESTDIR)$(PREFIX)"
	@install -D -t $(TO)/bin $(BUILD)/cstrace
	@[ ! -e $(BUILD)/aarch64/cstrace ] || \
		install -D -t $(TO)/libexec/cstrace/aarch64 $(BUILD)/aarch64/cstrace
	@install -D -m 644 -t $(TO)/include/cstrace include/cstrace/*.h
	@install -D -m 644 -t $(LIB_TO) $(BUILD)/$(SHARED_LIBRARY) $(BUILD)/libcstrace.a
	@ln -sf $(SHARED_LIBRARY) $(LIB_TO)/$(SONAME) && ln -sf $(SONAME) $(LIB_TO)/libcstrace.so
	@install -d $(LIB_TO)/pkgconfig
	@sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|; s|@LIBS@|$(HOST_LIBS)|' \
		packaging/cstrace.pc.in >$(LIB_TO)/pkgconfig/cstrace.pc
	@install -D -m 644 -t $(TO)/share/cstrace/examples examples/* $(wildcard tests/data/*.data)
	@[ -n "$(DESTDIR)" ] || [ "$$(id -u)" != 0 ] || $(LDCONFIG)

install-board: $(BUILD)/aarch64/cstrace install-common
	@install -D -t $(TO)/bin $<

deb: ## install missing packages, then build the host's and the board's Debian packages
	@scripts/install-packages build cross deb
	@$(MAKE) --no-print-directory -j$(JOBS) all manual $(BUILD)/aarch64/cstrace
	@MAKE='$(MAKE) --no-print-directory BUILD=$(BUILD)' packaging/make-deb $(VERSION) $(BUILD)

test-programs: manual
