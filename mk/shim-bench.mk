# What the shim adds to driver calls.

.PHONY: bench bench-shim

bench: bench-shim ## every benchmark; PEER=/path/to/other.so adds a preload library as a column

$(BUILD)/bench/calls $(BUILD)/bench/crowds: $(BUILD)/bench/%: $(BUILD)/obj/bench/shim/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -ldl -o $@

$(BUILD)/bench/driver/libcuda.so.1 $(BUILD)/bench/driver/libnvidia-ml.so.1: \
        $(BUILD)/obj/tests/programs/lookup/null_driver.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -Wl,-Bsymbolic,-soname,$(@F) -o $@

bench-shim: $(addprefix $(BUILD)/,libbsguard.so bsguard bench/calls bench/crowds \
                                  bench/driver/libcuda.so.1 bench/driver/libnvidia-ml.so.1)
	python3 bench/shim/cost.py $(BUILD) $(if $(PEER),--peer $(PEER))
