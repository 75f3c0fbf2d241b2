# Running the tests. Each check-* target is one pytest call, on some of the suites' markers.

.PHONY: check check-all check-suite check-unit check-e2e check-torch check-recipes check-slurm \
        check-install check-portable check-sanitizers check-threads portable-builds torch-ready \
        old-torch-ready stress gpu-bundle

TORCH_PYTHON     ?= $(DEPS)/torch13/bin/python
OLD_TORCH_PYTHON ?= $(DEPS)/torch26/bin/python
PYTEST = DEPS='$(DEPS)' TORCH_PYTHON='$(TORCH_PYTHON)' OLD_TORCH_PYTHON='$(OLD_TORCH_PYTHON)' \
         $(PYTHON) -m pytest --build=$(BUILD)

# Many tests mostly wait, so there are two to a core. Each has a simulated card of its own, but they
# would have to share a real one.
WORKERS     ?= $(shell echo $$(($$(nproc) < 4 ? 2 * $$(nproc) : 8)))
SIDE_BY_SIDE = $(if $(filter real --gpu=real,$(PYTEST_ARGS)),, \
                    -n $(WORKERS) --dist loadgroup --no-loadscope-reorder)
MARKERS      = unit or shim or cli or sim or writes

check: ## set up, build, and run the tests; needs no GPU
	@$(SETUP) base
	+@$(BUILD_QUIETLY) all test-programs
	+@$(SUB_MAKE) -s check-all

check-all: all test-programs
	$(PYTEST) $(SIDE_BY_SIDE) -m '$(MARKERS)' $(PYTEST_ARGS)

check-suite: all test-programs ## every suite; needs `scripts/setup.sh all`. PYTEST_ARGS='-m torch'
	$(PYTEST) $(SIDE_BY_SIDE) --no-skips $(PYTEST_ARGS)

check-e2e: all test-programs ## the end-to-end tests alone; PYTEST_ARGS='--gpu real' for hardware
	$(PYTEST) $(SIDE_BY_SIDE) -m 'shim or cli or sim' $(PYTEST_ARGS)

torch-ready:
	@$(SETUP) base $(if $(filter $(DEPS)/torch13/%,$(TORCH_PYTHON)),new-torch)
	+@$(BUILD_QUIETLY) all test-programs

old-torch-ready: torch-ready
	@$(SETUP) base $(if $(filter $(DEPS)/torch26/%,$(OLD_TORCH_PYTHON)),old-torch)

check-torch: old-torch-ready ## the tests with real PyTorch; TORCH_PYTHON and OLD_TORCH_PYTHON name your own
	@$(SETUP) browser
	$(PYTEST) $(SIDE_BY_SIDE) --no-skips -m torch $(PYTEST_ARGS)

check-recipes: torch-ready ## other people's programs, and find's answers run to the end
	$(PYTEST) $(SIDE_BY_SIDE) --no-skips -m recipes $(PYTEST_ARGS)

check-slurm: all $(BUILD)/tests/member ## the task prolog and find --launcher on two Slurm nodes
	$(PYTEST) --no-skips tests/slurm $(PYTEST_ARGS)

check-install: all ## try the wheel, the package, the tarball and a fresh clone; part of it needs root
	$(PYTEST) tests/install --ignore tests/install/test_other_machines.py $(PYTEST_ARGS)

check-portable: all ## build with clang; run the shim on aarch64 and on glibc 2.28
	$(PYTEST) --no-skips tests/install/test_other_machines.py $(PYTEST_ARGS)

OLD_GLIBC := $(wildcard $(DEPS)/glibc228/$(shell uname -m)-conda-linux-gnu/sysroot)
# Debian's gcc takes its own start files and libraries before a sysroot's, unless told otherwise.
OLD_GLIBC_CC = gcc --sysroot=$(OLD_GLIBC) -B$(OLD_GLIBC)/usr/lib64 -L$(OLD_GLIBC)/lib64 \
               -Wl,-rpath-link,$(OLD_GLIBC)/lib64

portable-builds:
	+$(SUB_MAKE) -s BUILD=$(BUILD)/clang CC=clang WERROR=1 $(BUILD)/clang/libbsguard.so lookup-programs
	+$(SUB_MAKE) -s BUILD=$(BUILD)/aarch64 CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar WERROR=1 \
	    $(BUILD)/aarch64/libbsguard.so lookup-programs
	+$(if $(OLD_GLIBC),$(SUB_MAKE) -s BUILD=$(BUILD)/glibc228 CC='$(OLD_GLIBC_CC)' lookup-programs)

check-threads: ## the shim's threaded tests under ThreadSanitizer
	$(MAKE) BUILD=$(BUILD)/tsan CFLAGS='-O1 -g -fsanitize=thread' \
	    $(addprefix $(BUILD)/tsan/,libbsguard.so tests/guest tests/random_calls tests/interrupted)
	$(PYTEST) --build=$(BUILD)/tsan tests/shim/test_threads.py $(PYTEST_ARGS)

STRESS_KILLS ?= 10000
STRESS_SEED  ?= $(shell date +%s)

stress: all $(BUILD)/tests/stress ## 64 members of a group through 10,000 random SIGKILLs
	STRESS_KILLS=$(STRESS_KILLS) STRESS_SEED=$(STRESS_SEED) \
	    $(PYTEST) -q -s tests/shim/test_stress.py

gpu-bundle: ## make build/ enough for scripts/gpu-check.sh on a machine with no network
	@$(SETUP) base
	+@$(BUILD_QUIETLY) all test-programs
	@scripts/gpu-bundle.sh $(BUILD) $(PYTHON)

# The unit tests, which use Check.

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/unit/%,$(wildcard tests/unit/test_*.c))

test-programs: $(UNIT_TESTS)

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(BUILD)/obj/tests/unit/unit.o \
                       $(LIB_CLI) $(LIB_SEARCH) $(LIB_COMMON)
	$(LINK) $(CLI_LIBS) $(shell pkg-config --libs check)

$(BUILD)/tests/unit/test_growth: $(call objects,src/shim/watch/growth.c)
$(BUILD)/tests/unit/test_shim_table: $(BUILD)/obj/src/shim/base/table.o
$(BUILD)/tests/unit/test_mappings: $(call objects,src/shim/base/table.c src/shim/memory/mappings.c)
$(addprefix $(BUILD)/tests/unit/test_,plan fastest speculate): $(BUILD)/obj/bench/search/play.o

check-unit: $(UNIT_TESTS) ## the C unit tests alone, with no need of pytest
	@failed=0; for test in $^; do $$test || failed=1; done; exit $$failed

check-sanitizers: ## the unit tests under AddressSanitizer and UBSan
	$(MAKE) BUILD=$(BUILD)/asan check-unit \
	    CFLAGS='-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all'

# libFuzzer targets for the parsers, built with clang under ASan and UBSan.

FUZZ_CC      ?= clang
FUZZ_SECONDS ?= 30
FUZZ_NAMES   := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ         := $(BUILD)/fuzz
FUZZ_CFLAGS  := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)

fuzz_objects = $(patsubst %.c,$(FUZZ)/obj/%.o,$(1))

$(FUZZ)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(FUZZ_CC) $(BASE_CFLAGS) $(WARNINGS) $(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZ_NAMES:%=$(FUZZ)/%): $(FUZZ)/%: $(call fuzz_objects,tests/fuzz/%.c \
        $(addprefix src/common/,error.c fault_rules.c limit.c secrets.c size.c standard_fds.c sys.c \
                                text.c uuid.c))
	$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer $^ $(FUZZ_LIBS) -o $@

$(FUZZ)/trace: FUZZ_LIBS = $(CLI_LIBS) -Wl,--wrap=output_warn
$(FUZZ)/trace: $(call fuzz_objects,$(addprefix src/cli/,render/html.c render/plot.c render/style.c \
        render/savings.c base/files.c base/memory.c base/output.c base/overwrite.c base/paths.c \
        base/text.c) \
        $(wildcard src/cli/render/explanation*.c) \
        $(filter-out %/command.c,$(wildcard src/cli/trace/*.c src/cli/commands/report/*.c)))

$(FUZZ)/corpus/trace: | all $(BUILD)/tests/planted
	$(BUILD)/bsguard run --sim 24GiB --log-level quiet --inject nth=3 --trace $@ -- \
	    $(BUILD)/tests/planted careful retries keeps_a_cache
	PYTHONPATH=tests/support $(BUILD)/bsguard run --sim 24GiB --log-level quiet --trace $@ -- \
	    python3 -B -c 'from driver_api import *; Cuda().start().linear(MIB)'

$(FUZZ)/corpus/%:
	@mkdir -p $@

# An input that fails is left as build/fuzz/NAME-crash-...; pass it to build/fuzz/NAME to repeat it.
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ)/% | $(FUZZ)/corpus/%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 -verbosity=0 -print_funcs=0 \
	    -print_final_stats=1 -artifact_prefix=$<- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $|

fuzz: $(FUZZ_NAMES:%=fuzz-%) ## fuzz the size, rule and trace parsers for FUZZ_SECONDS each
