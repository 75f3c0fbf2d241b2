# The bundled training programs: for the GPU, and for the host so that tests can check their sums.

WORKLOAD_NAMES  := mlp transformer convnet
WORKLOADS       := $(WORKLOAD_NAMES:%=$(BUILD)/workloads/%)
HOST_WORKLOADS  := $(WORKLOAD_NAMES:%=$(BUILD)/tests/host/%)
WORKLOAD_MODELS := $(filter-out %/main.c %/device.c,$(wildcard bench/workloads/*.c))
WORKLOAD_HOST   := $(WORKLOAD_MODELS) bench/workloads/kernels.cu tests/programs/host_device/device.c

INSTALLED_WORKLOADS := $(WORKLOAD_NAMES:%=$(BUILD)/obj/installed/%)

all: $(WORKLOADS) $(INSTALLED_WORKLOADS)
test-programs: $(HOST_WORKLOADS)

$(BUILD)/obj/bench/workloads/device.o: PART_CFLAGS = $(CUDA_CFLAGS)

$(BUILD)/obj/bench/workloads/kernels.o: bench/workloads/kernels.cu
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

# An installed program must not look for libraries in the folder where it was built.
$(INSTALLED_WORKLOADS): CUDA_RUNPATH := /usr/local/cuda/lib64

$(WORKLOADS) $(INSTALLED_WORKLOADS): $(call objects,$(wildcard bench/workloads/*.c bench/workloads/*.cu))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--defsym=workload=$(@F)_model $(CUDA_LDFLAGS) \
	    -lcublas -lcudart -lm -o $@

$(BUILD)/obj/host-float/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) -x c -c $< -o $@

$(HOST_WORKLOADS): $(patsubst %,$(BUILD)/obj/host-float/%.o,$(WORKLOAD_HOST) bench/workloads/main.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--defsym=workload=$(@F)_model -lm -o $@

# The tiny limit makes small products take the path that 80 GiB ones do.
$(BUILD)/obj/host-double/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) -DREAL=double -DMATMUL_MAX_ELEMENTS=64 -x c -c $< -o $@

$(BUILD)/tests/unit/test_workloads: $(WORKLOAD_HOST:%=$(BUILD)/obj/host-double/%.o)
