# The simulated driver and NVML, and what every simulated library shares.

# Link this into each simulated library: its functions are hidden, so each has its own copy.
LIB_SIM_COMMON := $(BUILD)/obj/sim-common.a
SIM_LDFLAGS    := -shared -Wl,-Bsymbolic -pthread

$(LIB_SIM_COMMON): $(call objects,$(wildcard src/sim/base/*.c))
$(BUILD)/obj/src/sim/base/%.o: PART_CFLAGS = $(CUDA_CFLAGS) -fvisibility=hidden

all: $(BUILD)/sim/libcuda.so.1 $(BUILD)/sim/libnvidia-ml.so.1

SIM_GENERATED := $(BUILD)/obj/src/sim/generated
SIM_DRIVER_OBJECTS := $(call objects,$(wildcard src/sim/model/*.c src/sim/api/*.c)) $(SIM_GENERATED)/entries.o

$(SIM_GENERATED)/api.i:
	@mkdir -p $(@D)
	echo '#include <cudaTypedefs.h>' | \
	    $(CC) -E -P $(CUDA_CFLAGS) -D__CUDA_API_VERSION_INTERNAL -MD -MP -MT $@ -MF $@.d -x c - > $@

$(SIM_GENERATED)/entries.h: src/sim/api/entries.awk src/sim/api/traits.txt $(SIM_GENERATED)/api.i
	awk -v part=header -f $^ > $@

$(SIM_GENERATED)/entries.c: src/sim/api/entries.awk src/sim/api/traits.txt $(SIM_GENERATED)/api.i
	awk -v part=source -f $^ > $@

# Hundreds of wrappers that gain nothing from the optimiser; no-ops ignore their arguments.
$(SIM_GENERATED)/entries.o: $(SIM_GENERATED)/entries.c
	$(COMPILE) -O0 -Wno-unused-parameter -c $< -o $@

$(SIM_DRIVER_OBJECTS): $(SIM_GENERATED)/entries.h
$(SIM_DRIVER_OBJECTS): PART_CFLAGS = $(CUDA_CFLAGS) -I$(BUILD)/obj/src/sim -fvisibility=hidden

# Never unloaded, since it registers a fork handler and holds the process's share of the cards.
$(BUILD)/sim/libcuda.so.1: $(SIM_DRIVER_OBJECTS) $(LIB_SIM_COMMON)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SIM_LDFLAGS) -Wl,-soname,$(@F),-z,nodelete $^ -o $@
	ln -sf $(@F) $(basename $@)

$(BUILD)/obj/src/sim/libs/nvml/%.o: PART_CFLAGS = $(CUDA_CFLAGS) -fvisibility=hidden

$(BUILD)/sim/libnvidia-ml.so.1: $(call objects,$(wildcard src/sim/libs/nvml/*.c)) $(LIB_SIM_COMMON)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(SIM_LDFLAGS) -Wl,-soname,$(@F) $^ -ldl -o $@

test-programs: $(BUILD)/tests/simulator_rules

$(BUILD)/tests/simulator_rules: $(call objects,$(wildcard tests/programs/simulator/*.c)) | $(BUILD)/sim/libcuda.so.1
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(BUILD)/sim/libcuda.so.1 -ldl -pthread -o $@
