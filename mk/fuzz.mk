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
        $(addprefix src/common/,error.c fault_rules.c limit.c size.c text.c uuid.c))
	$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer $^ $(FUZZ_LIBS) -o $@

$(FUZZ)/trace: FUZZ_LIBS = $(CLI_LIBS) -Wl,--wrap=output_warn
$(FUZZ)/trace: $(call fuzz_objects,$(addprefix src/cli/,render/axis.c render/html.c base/memory.c base/output.c \
        base/files.c) \
        $(filter-out %/command.c,$(wildcard src/cli/trace/*.c src/cli/commands/report/*.c)))

$(FUZZ)/corpus/trace: | all $(BUILD)/tests/planted
	$(BUILD)/bsguard run --sim 24G --log-level quiet --inject nth=3 --trace $@ -- \
	    $(BUILD)/tests/planted careful retries keeps_a_cache

$(FUZZ)/corpus/%:
	@mkdir -p $@

# An input that fails is left as build/fuzz/NAME-crash-...; pass it to build/fuzz/NAME to repeat it.
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(FUZZ)/% | $(FUZZ)/corpus/%
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 -verbosity=0 -print_funcs=0 \
	    -print_final_stats=1 -artifact_prefix=$<- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) $|

fuzz: $(FUZZ_NAMES:%=fuzz-%) ## fuzz the size, rule and trace parsers for FUZZ_SECONDS each
