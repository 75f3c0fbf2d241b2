# Unit tests (Check) and end-to-end tests (pytest).

.PHONY: check-unit check-e2e test-programs

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/unit/%,$(wildcard tests/unit/test_*.c))

# A unit test that needs more objects names them as prerequisites in its own part's rules.
$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/unit.o \
                       $(LIB_CLI) $(LIB_SEARCH) $(LIB_COMMON)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(CLI_LIBS) \
	    $(shell pkg-config --libs check) -o $@

check-unit: $(UNIT_TESTS) ## the unit tests alone
	@failed=0; for test in $^; do $$test || failed=1; done; exit $$failed

# Each tests/programs/NAME.c is a program that may call the driver API. It finds the driver, real
# or simulated, at run time. Programs that are built another way live in subfolders.
TEST_PROGRAMS := $(patsubst tests/programs/%.c,$(BUILD)/tests/%,$(wildcard tests/programs/*.c))

$(BUILD)/obj/tests/%.o: PART_CFLAGS = $(CUDA_CFLAGS)

$(TEST_PROGRAMS): $(BUILD)/tests/%: $(BUILD)/obj/tests/programs/%.o | $(BUILD)/sim/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--as-needed $(BUILD)/sim/libcuda.so.1 -lm -ldl -pthread -o $@

test-programs: $(TEST_PROGRAMS)

check-e2e: all test-programs ## the end-to-end tests alone; PYTEST_ARGS='--gpu real' for hardware
	$(PYTHON) -m pytest --build=$(BUILD) $(PYTEST_ARGS)
