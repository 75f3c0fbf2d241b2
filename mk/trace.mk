# The programs that test and measure call stacks, tracing and the calls of bsguard.h.

.PHONY: bench-trace

STACK_TESTS := $(BUILD)/tests/stacks
SIM_DRIVER  := $(BUILD)/sim/libcuda.so.1

# Two builds with different frames, to be loaded one after the other at the same address.
$(STACK_TESTS)/plugin-%.so: tests/programs/stacks/plugin.cpp | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CXX) -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -fPIC -shared $(CUDA_CFLAGS) \
	    -DFRAME_BYTES=$* $< $(SIM_DRIVER) -pthread -o $@

$(STACK_TESTS)/loading.so: $(BUILD)/obj/tests/programs/stacks/loading.o | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ $(SIM_DRIVER) -pthread -o $@

# Here the linker would settle a weak symbol as zero, if the header let it.
$(STACK_TESTS)/opt_in-no-pie: tests/programs/opt_in.c include/bsguard.h | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) -O2 -fno-pie -no-pie -Iinclude $(CUDA_CFLAGS) $< $(SIM_DRIVER) -o $@

$(STACK_TESTS)/planted-asan: tests/programs/planted.c | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) -O1 -g -fsanitize=address $(CUDA_CFLAGS) $< $(SIM_DRIVER) -o $@

test-programs: $(addprefix $(STACK_TESTS)/,plugin-256.so plugin-65536.so loading.so \
                   opt_in-no-pie planted-asan)

$(BUILD)/obj/bench/trace/%.o: PART_CFLAGS = $(CUDA_CFLAGS)

$(BUILD)/bench/trace-load: $(BUILD)/obj/bench/trace/load.o | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(SIM_DRIVER) -o $@

bench: bench-trace

bench-trace: all $(BUILD)/bench/trace-load ## what tracing costs, and how fast report reads
	@python3 bench/trace/measure.py $(BUILD)
