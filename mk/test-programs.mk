# The programs and libraries that the tests run.

.PHONY: test-programs lookup-programs fake-torch

SIM_DRIVER := $(BUILD)/sim/libcuda.so.1

# Each tests/programs/NAME.c is a program that may call the driver API. It finds the driver, real
# or simulated, at run time. Programs that are built another way live in subfolders.
TEST_PROGRAMS := $(patsubst tests/programs/%.c,$(BUILD)/tests/%,$(wildcard tests/programs/*.c))

$(BUILD)/obj/tests/%.o: PART_CFLAGS = $(CUDA_CFLAGS)

$(TEST_PROGRAMS): $(BUILD)/tests/%: $(BUILD)/obj/tests/programs/%.o | $(SIM_DRIVER)
	$(LINK) -Wl,--as-needed $(SIM_DRIVER) -lm -ldl -pthread

test-programs: $(TEST_PROGRAMS)

# What keeps the tests of find and torture from depending on the machine's speed.

pacing = $(call objects,$(1:%=tests/programs/pacing/%.c))

test-programs: $(BUILD)/tests/pacing.so

$(BUILD)/tests/trainee: $(call pacing,lockstep own_clock spend)
$(BUILD)/tests/planted: $(call pacing,spend)
$(BUILD)/tests/unit/test_pool: $(call pacing,spend command_clock)

$(BUILD)/tests/pacing.so: $(call pacing,lockstep spend command_clock)
	$(LINK) -shared -ldl

# For the shim.

# These need no toolkit, so that they can be built for another architecture.
LOOKUP := $(BUILD)/tests/lookup

lookup-programs: $(addprefix $(LOOKUP)/,host libcuda.so.1 front/libcuda.so.1 plugin.so interposer.so)
test-programs: lookup-programs

$(LOOKUP)/host: $(BUILD)/obj/tests/programs/lookup/host.o
	$(LINK) -ldl -pthread

$(LOOKUP)/libcuda.so.1: $(BUILD)/obj/tests/programs/lookup/null_driver.o
$(LOOKUP)/front/libcuda.so.1: $(BUILD)/obj/tests/programs/lookup/front_driver.o
$(LOOKUP)/interposer.so: $(BUILD)/obj/tests/programs/lookup/interposer.o
$(LOOKUP)/libcuda.so.1 $(LOOKUP)/front/libcuda.so.1 $(LOOKUP)/interposer.so:
	$(LINK) -shared -Wl,-Bsymbolic -Wl,-soname,$(@F) -ldl

$(LOOKUP)/plugin.so: $(BUILD)/obj/tests/programs/lookup/plugin.o $(LOOKUP)/libcuda.so.1
	$(LINK) -shared -Wl,-Bsymbolic -Wl,-rpath,'$$ORIGIN' -ldl

# Linked where gVisor's vDSO is.
test-programs: $(LOOKUP)/high.so

$(LOOKUP)/high.so:
	@mkdir -p $(@D)
	echo 'int nothing;' | $(CC) -x c - -shared -nostdlib -o $@ \
	    -Wl,-soname,high.so,-Ttext-segment=0xffffffffff700000,-z,norelro

HOSTS := $(BUILD)/tests/hosts
RUNTIME_USER := $(BUILD)/obj/tests/programs/hosts/runtime_user.o
test-programs: $(addprefix $(HOSTS)/,shared_runtime static_runtime unhookable/program)

$(HOSTS)/shared_runtime: $(RUNTIME_USER)
	$(LINK) $(firstword $(wildcard $(CUDA_LIB_DIR)/libcudart.so*)) \
	    -Wl,--enable-new-dtags,-rpath,$(abspath $(CUDA_LIB_DIR)) -ldl -pthread

$(HOSTS)/static_runtime: $(RUNTIME_USER)
	$(LINK) $(CUDA_LIB_DIR)/libcudart_static.a -ldl -lrt -pthread

$(HOSTS)/unhookable/program: $(RUNTIME_USER) $(BUILD)/obj/tests/programs/hosts/private_runtime.o
	@mkdir -p $(@D)
	echo 'libcudart.so.12 { global: cuda*; };' >$(@D)/versions
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $(lastword $^) -o $(@D)/libprivate.so \
	    -Wl,-Bsymbolic,-soname,libprivate.so,--version-script=$(@D)/versions
	$(CC) $(CFLAGS) $(LDFLAGS) $< $(@D)/libprivate.so -Wl,-rpath,'$$ORIGIN' -ldl -pthread -o $@

# One plugin for each genuine runtime that `scripts/setup.sh clients` has fetched.
GENUINE_RUNTIMES := $(wildcard $(DEPS)/cudart*/nvidia/*/lib/libcudart.so.*)
test-programs: $(patsubst %,$(HOSTS)/plugin-%,$(notdir $(GENUINE_RUNTIMES)))

$(HOSTS)/plugin-%: $(RUNTIME_USER)
	$(LINK) -shared -Wl,-Bsymbolic $(filter %/$*,$(GENUINE_RUNTIMES)) \
	    -Wl,--disable-new-dtags,-rpath,$(realpath $(dir $(filter %/$*,$(GENUINE_RUNTIMES))))

# The toolkit's declarations, which a test searches for allocators that have no hook.
test-programs: $(BUILD)/tests/cuda.i

$(BUILD)/tests/cuda.i:
	@mkdir -p $(@D)
	echo '#include <cuda.h>' | $(CC) -E -P $(CUDA_CFLAGS) - -o $@

# For call stacks, tracing and the calls of bsguard.h.

STACK_TESTS := $(BUILD)/tests/stacks

# Two builds with different frames, to be loaded one after the other at the same address.
$(STACK_TESTS)/plugin-%.so: tests/programs/stacks/plugin.cpp | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CXX) -O2 -g -Wall -Wextra $(if $(WERROR),-Werror) -fPIC -shared $(CUDA_CFLAGS) \
	    -DFRAME_BYTES=$* $< $(SIM_DRIVER) -pthread -o $@

$(STACK_TESTS)/loading.so: $(BUILD)/obj/tests/programs/stacks/loading.o | $(SIM_DRIVER)
	$(LINK) -shared $(SIM_DRIVER) -pthread

# Here the linker would settle a weak symbol as zero, if the header let it.
$(STACK_TESTS)/opt_in-no-pie: tests/programs/opt_in.c include/bsguard.h | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) -O2 -fno-pie -no-pie -Iinclude $(CUDA_CFLAGS) $< $(SIM_DRIVER) -o $@

$(STACK_TESTS)/planted-asan: tests/programs/planted.c $(call pacing,spend) | $(SIM_DRIVER)
	@mkdir -p $(@D)
	$(CC) -O1 -g -fsanitize=address $(CUDA_CFLAGS) $^ $(SIM_DRIVER) -o $@

test-programs: $(addprefix $(STACK_TESTS)/,plugin-256.so plugin-65536.so loading.so \
                   opt_in-no-pie planted-asan)

# For libbsguard-torch.so. The fakes need no toolkit and no C++ library.

TORCH_TESTS := $(BUILD)/tests/torch

fake-torch: $(addprefix $(TORCH_TESTS)/,host libc10-1.so libc10-2.so libc10-no-python.so)
test-programs: fake-torch $(TORCH_TESTS)/greedy_cudnn.so

$(TORCH_TESTS)/host: $(BUILD)/obj/tests/programs/torch/host.o
	$(LINK) -ldl

$(TORCH_TESTS)/greedy_cudnn.so: $(BUILD)/obj/tests/programs/torch/greedy_cudnn.o
	$(LINK) -shared -ldl

$(TORCH_TESTS)/libc10-%.so: tests/programs/torch/fake.cpp src/torch/symbols.h
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -Wall -Wextra $(if $(WERROR),-Werror) -fPIC -fsemantic-interposition -Isrc \
	    -fno-exceptions $(if $(filter no-python,$*),-DWITHOUT_PYTHON) -c $< -o $@.o
	$(CC) -shared $@.o -o $@

# Programs linked in ways that defeat preloading, for the doctor's tests.

DOCTOR_PATIENTS := $(addprefix $(BUILD)/tests/doctor/,static asan own_dlsym interposer.so inert.so)
DOCTOR_OBJECTS  := $(BUILD)/obj/tests/programs/doctor

test-programs: $(DOCTOR_PATIENTS)

$(BUILD)/tests/doctor/static: LINK_AS := -static -s
$(BUILD)/tests/doctor/asan: LINK_AS := -Wl,--no-as-needed -lasan
$(BUILD)/tests/doctor/own_dlsym: LINK_AS := -rdynamic -ldl
$(BUILD)/tests/doctor/%.so: LINK_AS := -shared -ldl
$(BUILD)/tests/doctor/own_dlsym $(BUILD)/tests/doctor/interposer.so: $(DOCTOR_OBJECTS)/interposer.o

$(DOCTOR_PATIENTS): $(DOCTOR_OBJECTS)/idle.o
	@mkdir -p $(@D)
	$(CC) $^ $(LINK_AS) -o $@

# For the simulator, and for the check on a card.

test-programs: $(BUILD)/tests/simulator_rules

$(BUILD)/tests/simulator_rules: $(call objects,$(wildcard tests/programs/simulator/*.c)) | $(SIM_DRIVER)
	$(LINK) $(SIM_DRIVER) -ldl -pthread

RUNTIME_CHECKS := $(BUILD)/tests/runtime_checks $(BUILD)/tests/runtime_checks_per_thread

test-programs: $(RUNTIME_CHECKS)

$(BUILD)/obj/tests/runtime_checks.o $(BUILD)/obj/tests/runtime_checks_per_thread.o: \
        tests/programs/runtime/checks.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=sm_75 -Xcompiler -Wall,-Wextra,-fPIC,-fno-exceptions,-fno-threadsafe-statics \
	    $(if $(findstring per_thread,$@),--default-stream per-thread) -c $< -o $@

$(RUNTIME_CHECKS): $(BUILD)/tests/%: $(BUILD)/obj/tests/%.o
	$(LINK) $(CUDA_LDFLAGS) -lcublas -lcudart

GPU_PROBES := $(BUILD)/tests/probe_guarded $(BUILD)/tests/probe_bare
test-programs: $(GPU_PROBES)

$(BUILD)/tests/probe_guarded: $(call objects,tests/programs/probe/guarded.c)
$(BUILD)/tests/probe_bare: $(call objects,$(addprefix tests/programs/probe/,bare.c nvml.c spy.c))
$(GPU_PROBES): | $(SIM_DRIVER)
	$(LINK) -rdynamic $(CUDA_LDFLAGS) -lcudart -Wl,--as-needed $(SIM_DRIVER) -ldl

# The workloads on the host, so that tests can check their sums.

HOST_WORKLOADS  := $(WORKLOAD_NAMES:%=$(BUILD)/tests/host/%)
WORKLOAD_MODELS := $(filter-out %/main.c %/device.c,$(wildcard bench/workloads/*.c))
WORKLOAD_HOST   := $(WORKLOAD_MODELS) bench/workloads/all_kernels.cu tests/programs/host_device/device.c

test-programs: $(HOST_WORKLOADS)

$(BUILD)/obj/host-float/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) -x c -c $< -o $@

$(HOST_WORKLOADS): $(patsubst %,$(BUILD)/obj/host-float/%.o,$(WORKLOAD_HOST) bench/workloads/main.c)
	$(LINK) -Wl,--defsym=workload=$(@F)_model -lm

# The tiny limit makes small products take the path that 80 GiB ones do.
$(BUILD)/obj/host-double/%.o: %
	@mkdir -p $(@D)
	$(COMPILE) -DREAL=double -DMATMUL_MAX_ELEMENTS=64 -x c -c $< -o $@

$(BUILD)/tests/unit/test_workloads: $(WORKLOAD_HOST:%=$(BUILD)/obj/host-double/%.o)
