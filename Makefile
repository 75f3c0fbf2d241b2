# Builds bsguard. Each part has its rules in mk/; `make help` lists the targets.

VERSION := 0.1.0
BUILD   ?= build
DEPS    ?= .deps
PYTHON  ?= $(DEPS)/venv/bin/python

CFLAGS   ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wformat=2 $(if $(WERROR),-Werror)
# Includes are spelled from src/, as in "common/size.h".
BASE_CFLAGS := -std=gnu11 -D_GNU_SOURCE -Isrc -Iinclude
COMPILE      = $(CC) $(BASE_CFLAGS) $(WARNINGS) -fPIC -MMD -MP $(CPPFLAGS) $(CFLAGS) $(PART_CFLAGS)

MAKEFLAGS += --no-builtin-rules
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean help

all: ## the shim, the command, the simulator and the workloads

objects = $(patsubst %,$(BUILD)/obj/%.o,$(basename $(1)))

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/%.o: %.S
	@mkdir -p $(@D)
	$(COMPILE) -c $< -o $@

$(BUILD)/obj/%.a:
	@rm -f $@
	$(AR) rcs $@ $^

include $(patsubst %,mk/%.mk,toolkit product sim test-programs tests bench lint package wheel)
-include $(shell find $(BUILD)/obj $(BUILD)/fuzz -name '*.d' 2>/dev/null)

clean: ## remove the build folder
	rm -rf $(BUILD)

help: ## this list
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile mk/*.mk | sort | expand -t 18
