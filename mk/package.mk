# The manual, installing, the tarball and the Debian package.

.PHONY: install uninstall dist deb

PREFIX ?= /usr/local
# The scripts read these from the environment, where a space or a quote in a path stays as it is.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export DESTDIR := $(DESTDIR)

MANUAL_WRITER := $(BUILD)/obj/write-manual

$(BUILD)/obj/packaging/%.o: PART_CFLAGS := -DBSGUARD_VERSION='"$(VERSION)"'

$(MANUAL_WRITER): $(call objects,$(wildcard packaging/manual/*.c)) $(LIB_CLI) $(LIB_SEARCH) $(LIB_COMMON)
	$(LINK) $(CLI_LIBS)

$(BUILD)/man/bsguard.1: $(MANUAL_WRITER)
	@mkdir -p $(@D)
	for name in $$($<); do $< $$name >$(@D)/bsguard-$$name.1 || exit; done
	$< bsguard >$@

$(BUILD)/completion.bash: $(MANUAL_WRITER) packaging/completion.bash
	$< completion >$@
	cat packaging/completion.bash >>$@

$(BUILD)/bsguard.pc: packaging/bsguard.pc.in Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

# Built with the rest, so that `sudo make install` leaves none of root's files in the build folder.
all: $(BUILD)/man/bsguard.1 $(BUILD)/completion.bash $(BUILD)/bsguard.pc

install: all ## install under PREFIX (/usr/local), inside DESTDIR if that is set
	@packaging/install.sh $(BUILD)

uninstall: ## remove what install put under PREFIX
	@packaging/install.sh --remove

dist: all ## a tarball that works wherever it is unpacked
	@packaging/pack.sh tarball $(BUILD) $(VERSION)

deb: all ## a Debian package
	@packaging/pack.sh deb $(BUILD) $(VERSION)
