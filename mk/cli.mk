# The bsguard command.

all: $(BUILD)/bsguard

$(BUILD)/bsguard: $(BUILD)/obj/src/cli/main.o $(LIB_CLI) $(LIB_SEARCH) $(LIB_COMMON)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(CLI_LIBS) -o $@
