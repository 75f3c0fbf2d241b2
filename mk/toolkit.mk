# What building needs. The CUDA toolkit is CUDA_HOME, the system's, or NVIDIA's wheels from
# scripts/setup.sh.

CUDA_FOUND   := $(shell CUDA_HOME='$(CUDA_HOME)' DEPS='$(DEPS)' scripts/find-cuda.sh)
CUDA_ROOT    := $(word 1,$(CUDA_FOUND))
CUDA_LIB_DIR := $(word 2,$(CUDA_FOUND))
CUDA_MAJOR   := $(word 3,$(CUDA_FOUND))
NVCC         := $(CUDA_ROOT)/bin/nvcc

# -isystem /usr/include would break the compiler's own #include_next.
CUDA_CFLAGS  := $(addprefix -isystem ,$(filter-out /usr/include,$(CUDA_ROOT:=/include)))
# RUNPATH, unlike RPATH, yields to LD_LIBRARY_PATH.
CUDA_RUNPATH := $(abspath $(CUDA_LIB_DIR))
CUDA_LDFLAGS  = -L$(CUDA_LIB_DIR) -Wl,--enable-new-dtags,-rpath,'$(CUDA_RUNPATH)'

# Code for one major version runs on its later minor ones; the PTX serves cards newer than these.
CUDA_ARCHS ?= $(filter 75 80 90 100 120,$(subst sm_,,$(shell $(NVCC) --list-gpu-code)))
NVCC_FLAGS  = -O2 $(foreach arch,$(CUDA_ARCHS),-gencode arch=compute_75,code=sm_$(arch)) \
              -gencode arch=compute_75,code=compute_75 $(if $(WERROR),-Werror all-warnings) \
              -Xcompiler -Wall,-Wextra,-fPIC,-fno-exceptions,-fno-threadsafe-statics
# Older drivers cannot unpack what newer compilers pack.
NVCC_FLAGS += -Xfatbin -compress=false
# With _GNU_SOURCE, recent glibc declares rsqrt and sinpi in a way that clashes with CUDA's headers.
NVCC_FLAGS += -U_GNU_SOURCE -D_DEFAULT_SOURCE

ifeq ($(CUDA_FOUND),)
CUDA_CFLAGS   := -include mk/no-toolkit.h
NVCC          := $(CC) -fsyntax-only mk/no-toolkit.h && :
NVCC_FLAGS    :=
.DEFAULT_GOAL := without-toolkit

.PHONY: without-toolkit
without-toolkit: $(BUILD)/libbsguard.so $(BUILD)/libbsguard-torch.so $(BUILD)/libbsguard-writes.so \
                 $(BUILD)/bsguard python-package
	@echo "Built the guard and the command. The simulator and the workloads were left out:" >&2
	@echo "they need a CUDA 12 or 13 toolkit$(if $(CUDA_HOME), and CUDA_HOME=$(CUDA_HOME) holds none)." >&2
	@echo "Run scripts/setup.sh to fetch one, or set CUDA_HOME, then run make again." >&2
endif

# Plain `make` installs nothing, but it can say what would.
ifeq ($(MAKECMDGOALS),)
ifneq ($(shell $(CC) $(CPPFLAGS) $(CFLAGS) -E -include jansson.h -include elfutils/libdwfl.h \
               -DPCRE2_CODE_UNIT_WIDTH=8 -include pcre2.h -x c /dev/null >/dev/null 2>&1 && echo found),found)
$(error The compiler '$(CC)', jansson, libdw or PCRE2 is missing; scripts/setup.sh installs them)
endif
endif

# Targets that set up first start a second make, because the toolkit may exist only after that.
SETUP    = DEPS='$(DEPS)' scripts/setup.sh
SUB_MAKE = $(MAKE) --no-print-directory
# Builds quietly on every core, unless the caller chose a number of jobs.
BUILD_QUIETLY = echo "Building in $(BUILD)/ ..." && \
                $(SUB_MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))
