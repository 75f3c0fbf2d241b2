# The benchmarks.

.PHONY: bench bench-shim bench-queue bench-search bench-steps bench-trace bench-torch bench-values bench-operations \
        bench-find bench-miniature bench-sweep bench-writes bench-a100 bench-accuracy \
        bench-estimate bench-speed bench-speed-cost bench-torture bench-features

# What the shim adds to driver calls.

bench: bench-shim ## every benchmark; PEER=/path/to/other.so adds a preload library as a column

$(BUILD)/bench/calls $(BUILD)/bench/crowds: $(BUILD)/bench/%: $(BUILD)/obj/bench/shim/%.o
	$(LINK) -ldl

$(BUILD)/bench/driver/libcuda.so.1 $(BUILD)/bench/driver/libnvidia-ml.so.1: \
        $(BUILD)/obj/tests/programs/lookup/null_driver.o
	$(LINK) -shared -Wl,-Bsymbolic,-soname,$(@F)

bench-shim: $(addprefix $(BUILD)/,libbsguard.so bsguard bench/calls bench/crowds \
                                  bench/driver/libcuda.so.1 bench/driver/libnvidia-ml.so.1)
	python3 bench/shim/cost.py $(BUILD) $(if $(PEER),--peer $(PEER))

# Every feature, through each interface.

bench: bench-features

bench-features: torch-ready $(BUILD)/bench/calls ## each feature beside a baseline; ROWS='find run-*'
	@set -f; PYTHONPATH=bench/find:bench/shim \
	    PYTEST_FOLDER=$$($(PYTHON) -c 'import pytest; print(pytest.__path__[0] + "/..")') \
	    $(TORCH_PYTHON) -B bench/features/feature_table.py $(BUILD) $(ROWS)

# How soon a job that waits for a card starts, and what it costs meanwhile.

bench: bench-queue

bench-queue: all
	python3 bench/queue/waiting.py $(BUILD)

# The search and the step finder.

$(BUILD)/bench/search-%: $(BUILD)/obj/bench/search/%.o $(BUILD)/obj/bench/search/play.o \
        $(LIB_SEARCH) $(LIB_COMMON)
	$(LINK) -lm

bench: bench-search bench-steps

bench-search: $(BUILD)/bench/search-runs ## runs that find takes, beside plain bisection
	@$< $(patsubst %/,%,$(wildcard bench/search/curves/*/))

bench-steps: $(BUILD)/bench/search-steps ## the step finder's cost for each launch
	@$<

# Tests replay launches through one, and hold the manual to the other's count of runs.
test-programs: $(BUILD)/bench/search-steps $(BUILD)/bench/search-runs

# The wait for an answer.

bench: bench-find

bench-find: torch-ready ## find beside Lightning's Tuner and accelerate; fails if slower than the Tuner
	@$(TORCH_PYTHON) -B bench/find/wait.py $(BUILD)

bench: bench-miniature

bench-miniature: torch-ready ## what measuring samples and the run in miniature add; fails above half
	@$(TORCH_PYTHON) -B bench/find/miniature.py $(BUILD)

bench: bench-torture

bench-torture: torch-ready ## torture's default cases beside cold ones in turn; fails above a quarter
	@$(TORCH_PYTHON) -B bench/torture/case_time.py $(BUILD)

bench: bench-sweep

bench-sweep: torch-ready ## a sweep of eight rows beside one search; fails above 4x
	@$(TORCH_PYTHON) -B bench/find/sweep.py $(BUILD)

# Estimating without a program.

bench: bench-estimate

bench-estimate: torch-ready ## estimate against simulated runs; fails if low, or newly 15% high. SETUPS=fitted
	@$(TORCH_PYTHON) -B bench/estimate/estimate_error.py $(BUILD) $(if $(SETUPS),--setups $(SETUPS))

# Private writes.

bench: bench-writes

bench-writes: all ## what private writes add to a loader; fails above 3%, or if it grows with size
	@python3 -B bench/writes/loader_cost.py $(BUILD)

# Tracing.

$(BUILD)/obj/bench/trace/%.o: PART_CFLAGS = $(CUDA_CFLAGS)

$(BUILD)/bench/trace-load: $(BUILD)/obj/bench/trace/load.o | $(SIM_DRIVER)
	$(LINK) $(SIM_DRIVER)

bench: bench-trace

bench-trace: all $(BUILD)/bench/trace-load ## what tracing costs, and how fast report reads
	@python3 bench/trace/measure.py $(BUILD)
	@python3 bench/trace/python_cost.py $(BUILD) $(filter-out %t/bin/python,$(wildcard $(DEPS)/python3*/bin/python))

# Seeing PyTorch.

bench: bench-torch

bench-torch: torch-ready ## what libbsguard-torch.so adds to a tensor; fails above 0.5 µs
	@$(TORCH_PYTHON) bench/pytorch/tensor_cost.py $(BUILD)

bench: bench-values

bench-values: torch-ready ## what small tensors' values add to a simulated Trainer run; fails above 3x
	@$(TORCH_PYTHON) bench/pytorch/value_cost.py $(BUILD)

bench: bench-operations

bench-operations: torch-ready ## a simulated operation's time, with the gate and without; fails above half
	@$(TORCH_PYTHON) bench/pytorch/operation_cost.py $(BUILD)

# The simulator's accuracy.

bench-accuracy: export DATA := $(DATA)
bench-accuracy: $(if $(DATA),old-torch-ready) ## the simulator against published figures; DATA=FOLDER
ifdef DATA
	@$(TORCH_PYTHON) -B bench/accuracy/main.py --bsguard $(BUILD)/bsguard \
	    --old-python $(OLD_TORCH_PYTHON) -- "$$DATA"
else
	@echo "bench-accuracy skipped: set DATA to the folder of measurements (see docs/contributing.md)"
endif

bench-a100: $(if $(A100_CSV),torch-ready) ## simulated memory against a real A100's; A100_CSV=FILE
ifdef A100_CSV
	BSSIM_CODE=0 $(BUILD)/bsguard run --sim a100-40g --log-level quiet -- \
	    $(TORCH_PYTHON) bench/a100_mlp.py '$(A100_CSV)'
else
	@echo "bench-a100 skipped: set A100_CSV to the measurements (see docs/contributing.md)"
endif

bench: bench-a100 bench-accuracy

# Predicted speed.

$(BUILD)/bench/libpricing.so: $(BUILD)/obj/bench/speed/pricing.o $(LIB_CLI) $(LIB_COMMON)
	$(LINK) -shared $(CLI_LIBS)

test-programs: $(BUILD)/bench/libpricing.so

bench: bench-speed bench-speed-cost

bench-speed-cost: torch-ready ## what predicting a speed adds to a search; fails above 5%
	@$(TORCH_PYTHON) -B bench/speed/search_cost.py $(BUILD)

bench-speed: export DATA := $(DATA)
bench-speed: $(if $(DATA),torch-ready $(BUILD)/bench/libpricing.so) ## predicted speed against published times; DATA=FOLDER, FIT=1
ifdef DATA
	@PYTHONPATH=bench/accuracy $(TORCH_PYTHON) -B bench/speed/errors.py $(if $(FIT),--fit) -- $(BUILD) "$$DATA"
else
	@echo "bench-speed skipped: set DATA to the measurements (see docs/contributing.md)"
endif
