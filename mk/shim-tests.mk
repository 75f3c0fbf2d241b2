# The programs and libraries that the shim's tests run.

.PHONY: lookup-programs check-threads

# These need no toolkit, so that they can be built for another architecture.
LOOKUP := $(BUILD)/tests/lookup
LINK_LIBRARY = $(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic

lookup-programs: $(addprefix $(LOOKUP)/,host libcuda.so.1 front/libcuda.so.1 plugin.so interposer.so)
test-programs: lookup-programs

$(LOOKUP)/host: $(BUILD)/obj/tests/programs/lookup/host.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -ldl -pthread -o $@

$(LOOKUP)/libcuda.so.1: $(BUILD)/obj/tests/programs/lookup/null_driver.o
$(LOOKUP)/front/libcuda.so.1: $(BUILD)/obj/tests/programs/lookup/front_driver.o
$(LOOKUP)/interposer.so: $(BUILD)/obj/tests/programs/lookup/interposer.o
$(LOOKUP)/libcuda.so.1 $(LOOKUP)/front/libcuda.so.1 $(LOOKUP)/interposer.so:
	@mkdir -p $(@D)
	$(LINK_LIBRARY) $^ -Wl,-soname,$(@F) -ldl -o $@

$(LOOKUP)/plugin.so: $(BUILD)/obj/tests/programs/lookup/plugin.o $(LOOKUP)/libcuda.so.1
	$(LINK_LIBRARY) $^ -Wl,-rpath,'$$ORIGIN' -ldl -o $@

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
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(firstword $(wildcard $(CUDA_LIB_DIR)/libcudart.so*)) \
	    -Wl,--enable-new-dtags,-rpath,$(abspath $(CUDA_LIB_DIR)) -ldl -pthread -o $@

$(HOSTS)/static_runtime: $(RUNTIME_USER)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CUDA_LIB_DIR)/libcudart_static.a -ldl -lrt -pthread -o $@

$(HOSTS)/unhookable/program: $(RUNTIME_USER) $(BUILD)/obj/tests/programs/hosts/private_runtime.o
	@mkdir -p $(@D)
	echo 'libcudart.so.12 { global: cuda*; };' >$(@D)/versions
	$(LINK_LIBRARY) $(lastword $^) -Wl,-soname,libprivate.so,--version-script=$(@D)/versions \
	    -o $(@D)/libprivate.so
	$(CC) $(CFLAGS) $(LDFLAGS) $< $(@D)/libprivate.so -Wl,-rpath,'$$ORIGIN' -ldl -pthread -o $@

# One plugin for each genuine runtime that `scripts/setup.sh clients` has fetched.
GENUINE_RUNTIMES := $(wildcard $(DEPS)/cudart*/nvidia/*/lib/libcudart.so.*)
test-programs: $(patsubst %,$(HOSTS)/plugin-%,$(notdir $(GENUINE_RUNTIMES)))

$(HOSTS)/plugin-%: $(RUNTIME_USER)
	@mkdir -p $(@D)
	$(LINK_LIBRARY) $^ $(filter %/$*,$(GENUINE_RUNTIMES)) -o $@ \
	    -Wl,--disable-new-dtags,-rpath,$(realpath $(dir $(filter %/$*,$(GENUINE_RUNTIMES))))

# The toolkit's declarations, which a test searches for allocators that have no hook.
test-programs: $(BUILD)/tests/cuda.i

$(BUILD)/tests/cuda.i:
	@mkdir -p $(@D)
	echo '#include <cuda.h>' | $(CC) -E -P $(CUDA_CFLAGS) - -o $@

$(BUILD)/tests/unit/test_shim_table: $(BUILD)/obj/src/shim/base/table.o
$(BUILD)/tests/unit/test_mappings: $(call objects,src/shim/base/table.c src/shim/memory/mappings.c)

check-threads: ## the shim's threaded tests under ThreadSanitizer
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread' \
	    $(addprefix $(BUILD)/tsan/,libbsguard.so tests/guest tests/random_calls tests/interrupted)
	$(PYTHON) -m pytest --build=$(BUILD)/tsan tests/shim/test_threads.py
