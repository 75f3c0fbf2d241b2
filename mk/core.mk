# The static libraries that the shim, the command and the unit tests are made from.

LIB_COMMON := $(BUILD)/obj/common.a
LIB_SEARCH := $(BUILD)/obj/search.a
LIB_CLI    := $(BUILD)/obj/cli.a
CLI_LIBS   := -ljansson -lpcre2-8 -ldw -lelf -lm -ldl -lutil -pthread

$(LIB_COMMON): $(call objects,$(wildcard src/common/*.c))
$(LIB_SEARCH): $(call objects,$(wildcard src/search/*.c src/steps/*.c))
$(LIB_CLI): $(call objects,$(wildcard src/cli/*/*.c src/cli/*/*/*.c src/cli/*/*/*/*.c))

$(BUILD)/obj/src/common/%.o: PART_CFLAGS := -fvisibility=hidden -ffunction-sections -fdata-sections
$(BUILD)/obj/src/cli/%.o: PART_CFLAGS := -DBSGUARD_VERSION='"$(VERSION)"'
