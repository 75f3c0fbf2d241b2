# The preloaded libraries, the command and the bundled workloads, and the archives that they are made from.

.PHONY: demo

# A program from its prerequisites. Further flags and libraries follow it.
define LINK
@mkdir -p $(@D)
$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(filter %.a %.so.1,$^) -o $@
endef

LIB_COMMON := $(BUILD)/obj/common.a
LIB_SEARCH := $(BUILD)/obj/search.a
LIB_CLI    := $(BUILD)/obj/cli.a
CLI_LIBS   := -Wl,--as-needed -ljansson -lpcre2-8 -ldw -lelf -lm -ldl -lutil -pthread

$(LIB_COMMON): $(call objects,$(wildcard src/common/*.c))
$(LIB_SEARCH): $(call objects,$(wildcard src/search/*.c src/steps/*.c))
$(LIB_CLI): $(call objects,$(wildcard src/cli/*/*.c src/cli/*/*/*.c src/cli/*/*/*/*.c))

$(BUILD)/obj/src/common/%.o: PART_CFLAGS := -fvisibility=hidden -ffunction-sections -fdata-sections
$(BUILD)/obj/src/cli/%.o: PART_CFLAGS := -DBSGUARD_VERSION='"$(VERSION)"'

all: $(BUILD)/bsguard

$(BUILD)/bsguard: $(BUILD)/obj/src/cli/main.o $(LIB_CLI) $(LIB_SEARCH) $(LIB_COMMON)
	$(LINK) $(CLI_LIBS)

# libbsguard.so, which links glibc alone.

SHIM_OBJECTS := $(call objects,$(wildcard src/shim/*.c src/shim/*/*.c src/shim/*/*.S))

all: $(BUILD)/libbsguard.so

$(BUILD)/obj/src/shim/%.o: PART_CFLAGS := -fvisibility=hidden -fno-plt -ffunction-sections
# A sanitizer calls dlsym while it starts, before instrumented code can run.
$(call objects,src/shim/base/dl.c src/shim/entry/dlsym.c): PART_CFLAGS += -fno-sanitize=all

$(BUILD)/obj/exports.map: src/shim/entry/exports.map.in src/shim/base/functions.h
	@mkdir -p $(@D)
	$(CC) -E -P -x c -Isrc $< | tr -d '"' >$@

# libdl and libpthread are empty on a new glibc, but hold dlvsym and the threads on an old one.
# -Bsymbolic keeps a host's own cuInit from taking the place of ours in our tables.
$(BUILD)/libbsguard.so: $(SHIM_OBJECTS) $(LIB_COMMON) $(BUILD)/obj/exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $(SHIM_OBJECTS) $(LIB_COMMON) -o $@ \
	    -Wl,-soname,libbsguard.so,--version-script=$(BUILD)/obj/exports.map,-Bsymbolic \
	    -Wl,--gc-sections,-z,nodelete,-z,now,-z,relro,-z,start-stop-visibility=hidden \
	    -Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0

# libbsguard-torch.so, which also links glibc alone. PyTorch's exceptions unwind through it.

TORCH_OBJECTS := $(call objects,$(wildcard src/torch/*.c))

all: $(BUILD)/libbsguard-torch.so

$(BUILD)/obj/src/torch/%.o: PART_CFLAGS := -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables

$(BUILD)/obj/torch-exports.map: src/torch/exports.map.in src/torch/symbols.h
	@mkdir -p $(@D)
	$(CC) -E -P -x c -Isrc $< >$@

$(BUILD)/libbsguard-torch.so: $(TORCH_OBJECTS) $(LIB_COMMON) $(BUILD)/obj/torch-exports.map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $(TORCH_OBJECTS) $(LIB_COMMON) -o $@ \
	    -Wl,-soname,libbsguard-torch.so,--version-script=$(BUILD)/obj/torch-exports.map \
	    -Wl,--gc-sections,-z,nodelete,-z,now,-z,relro \
	    -Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0

# libbsguard-writes.so, which links glibc alone too. Its hooks are all that it exports.

WRITES_OBJECTS := $(call objects,$(wildcard src/writes/*/*.c src/writes/*/*.S))

all: $(BUILD)/libbsguard-writes.so

# libc's headers must not define inline the functions that it defines.
$(BUILD)/obj/src/writes/%.o: PART_CFLAGS := -fvisibility=hidden -fno-plt -fasynchronous-unwind-tables \
    -fno-sanitize=all -Wp,-U_FORTIFY_SOURCE,-D__NO_INLINE__

$(BUILD)/libbsguard-writes.so: $(WRITES_OBJECTS) $(LIB_COMMON)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -o $@ \
	    -Wl,-soname,libbsguard-writes.so,--gc-sections,-z,nodelete,-z,now,-z,relro \
	    -Wl,--no-as-needed -l:libdl.so.2 -l:libpthread.so.0

# The Python package, which trials and simulated runs load from beside sim/.

PYTHON_PACKAGE := $(addprefix $(BUILD)/,$(shell find python -name '*.py' -o -name py.typed -o -name '*.txt'))

.PHONY: python-package
all: python-package
python-package: $(PYTHON_PACKAGE)

$(PYTHON_PACKAGE): $(BUILD)/%: %
	@install -D -m 644 $< $@

# The bundled training programs.

WORKLOAD_NAMES  := mlp transformer convnet
WORKLOADS       := $(WORKLOAD_NAMES:%=$(BUILD)/workloads/%)

INSTALLED_WORKLOADS := $(WORKLOAD_NAMES:%=$(BUILD)/obj/installed/%)

all: $(WORKLOADS) $(INSTALLED_WORKLOADS)

$(BUILD)/obj/bench/workloads/device.o: PART_CFLAGS = $(CUDA_CFLAGS)

$(BUILD)/obj/bench/workloads/all_kernels.o: bench/workloads/all_kernels.cu
	@mkdir -p $(@D)
	$(NVCC) $(NVCC_FLAGS) -MMD -MP -c $< -o $@

# An installed program must not look for libraries in the folder where it was built.
$(INSTALLED_WORKLOADS): CUDA_RUNPATH := /usr/local/cuda/lib64

$(WORKLOADS) $(INSTALLED_WORKLOADS): $(call objects,$(wildcard bench/workloads/*.c bench/workloads/*.cu))
	$(LINK) -Wl,--defsym=workload=$(@F)_model $(CUDA_LDFLAGS) -lcublas -lcudart -lm

demo: ## set up, build, and find each workload's batch size; DEMO_ARGS='--limit 8G'
	@$(SETUP) build
	+@$(BUILD_QUIETLY) all
	@scripts/autobatch.sh --build $(BUILD) --reports $(BUILD)/demo $(DEMO_ARGS)
	@echo "Each search has a page with its curves: $(BUILD)/demo/*.html"
