# The commands for a fresh machine, and the files for checking on a GPU that has no network.
#
# Each starts a second make, because the toolkit may exist only once setup.sh has run.

.PHONY: demo check check-all gpu-bundle

# Plain `make` installs nothing, but it can say what would.
ifeq ($(MAKECMDGOALS),)
ifneq ($(shell $(CC) $(CPPFLAGS) $(CFLAGS) -E -include jansson.h -include elfutils/libdwfl.h \
               -DPCRE2_CODE_UNIT_WIDTH=8 -include pcre2.h -x c /dev/null >/dev/null 2>&1 && echo found),found)
$(error The compiler '$(CC)', jansson, libdw or PCRE2 is missing; scripts/setup.sh installs them)
endif
endif

SETUP    = DEPS='$(DEPS)' scripts/setup.sh
SUB_MAKE = $(MAKE) --no-print-directory
# Builds quietly on every core, unless the caller chose a number of jobs.
BUILD_QUIETLY = echo "Building in $(BUILD)/ ..." && \
                $(SUB_MAKE) -s $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))

demo: ## set up, build, and find each workload's batch size; DEMO_ARGS='--limit 8G'
	@$(SETUP) build
	+@$(BUILD_QUIETLY) all
	@scripts/autobatch.sh --build $(BUILD) --reports $(BUILD)/demo $(DEMO_ARGS)
	@echo "Each search has a page with its curves: $(BUILD)/demo/*.html"

check: ## set up, build, and run the tests; needs no GPU
	@$(SETUP) base
	+@$(BUILD_QUIETLY) all test-programs
	+@$(SUB_MAKE) -s check-all

check-all: check-unit check-e2e

GPU_PROBES := $(BUILD)/tests/probe_guarded $(BUILD)/tests/probe_bare
test-programs: $(GPU_PROBES)

$(BUILD)/tests/probe_guarded: $(call objects,tests/programs/probe/guarded.c)
$(BUILD)/tests/probe_bare: $(call objects,tests/programs/probe/bare.c tests/programs/probe/spy.c)
$(GPU_PROBES): | $(BUILD)/sim/libcuda.so.1
	$(CC) $(CFLAGS) $(LDFLAGS) -rdynamic $^ $(CUDA_LDFLAGS) -lcudart -Wl,--as-needed \
	    $(BUILD)/sim/libcuda.so.1 -ldl -o $@

gpu-bundle: ## make build/ enough for scripts/gpu-check.sh on a machine with no network
	@$(SETUP) base
	+@$(BUILD_QUIETLY) all test-programs
	@scripts/gpu-bundle.sh $(BUILD) $(PYTHON)
