# The bsguard command.

all: $(BUILD)/bsguard

$(BUILD)/bsguard: $(BUILD)/obj/src/cli/main.o $(LIB_CLI) $(LIB_SEARCH) $(LIB_COMMON)
	$(CC) $(CFLAGS) $(LDFLAGS) $< -Wl,--whole-archive $(LIB_CLI) -Wl,--no-whole-archive \
	    $(LIB_SEARCH) $(LIB_COMMON) -Wl,--as-needed $(CLI_LIBS) -o $@
