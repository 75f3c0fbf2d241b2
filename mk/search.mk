# The benchmarks of the search and of the step finder.

.PHONY: bench bench-search bench-steps

SEARCH_CURVE := $(BUILD)/obj/bench/search/curve.o

$(BUILD)/bench/search-%: $(BUILD)/obj/bench/search/%.o $(SEARCH_CURVE) $(LIB_SEARCH) $(LIB_COMMON)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -lm -o $@

$(BUILD)/tests/unit/test_plan $(BUILD)/tests/unit/test_fastest: $(SEARCH_CURVE)

bench: bench-search bench-steps

bench-search: $(BUILD)/bench/search-runs ## runs that find takes, beside plain bisection
	@$< $(patsubst %/,%,$(wildcard bench/search/curves/*/))

bench-steps: $(BUILD)/bench/search-steps ## the step finder's cost for each launch
	@$<

# tests/torch/test_step_detection.py replays launches through it.
check-torch: $(BUILD)/bench/search-steps
