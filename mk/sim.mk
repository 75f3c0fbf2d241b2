# The simulated driver and NVML, and what every simulated library shares.

# Link this into each simulated library: its functions are hidden, so each has its own copy.
LIB_SIM_COMMON := $(BUILD)/obj/sim-common.a
SIM_LDFLAGS    := -shared -Wl,-Bsymbolic -pthread

$(LIB_SIM_COMMON): $(call objects,$(wildcard src/sim/common/*.c))
$(BUILD)/obj/src/sim/common/%.o: PART_CFLAGS := -fvisibility=hidden
