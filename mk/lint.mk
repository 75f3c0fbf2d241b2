# Formatters and linters, over all code with its tests.

.PHONY: lint format lint-format lint-shell lint-python

SOURCE_FOLDERS := $(wildcard .ci bench examples include mk packaging python scripts src tests)
sources = $(sort $(shell find $(SOURCE_FOLDERS) -type f \( $(1) \)))
C_FILES     = $(call sources,-name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')
SHELL_FILES = .ci/run $(call sources,-name '*.sh' -o -name '*.bash')
PYTHON_TOOL = $(DEPS)/venv/bin

lint: lint-format lint-shell lint-python ## clang-format, clang-tidy, shellcheck, ruff and mypy

# One target for each file, so that `make -j` spreads them. Headers are read through their users.
TIDY_FLAGS = $(BASE_CFLAGS) $(CUDA_CFLAGS) -I$(BUILD)/obj/src/sim -DCUDA_GENERATION=$(CUDA_MAJOR) -DBSGUARD_VERSION='"lint"'
lint: $(addprefix tidy/,$(call sources,-name '*.c' -o -name '*.cu' -o -name '*.cpp'))

# The workloads' kernels also compile as C. For other CUDA files, clang reads the host's side, and
# is kept from finding a toolkit that is newer than it knows.
tidy/bench/%.cu: TIDY_FLAGS += -x c
tidy/tests/%.cu: TIDY_FLAGS = -x cuda --cuda-host-only --cuda-path=mk -nocudainc -nocudalib \
                              $(CUDA_CFLAGS) -include mk/launch-syntax.h
tidy/%.cpp: TIDY_FLAGS = -std=c++17 -Isrc -Iinclude $(CUDA_CFLAGS)
tidy/%: % | all $(SIM_GENERATED)/entries.h
	@report=$$(clang-tidy --quiet $< -- $(TIDY_FLAGS) 2>&1) || { echo "$$report"; exit 1; }

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-shell:
	@shellcheck -x $(SHELL_FILES)

lint-python:
	@$(PYTHON_TOOL)/ruff check --no-cache $(SOURCE_FOLDERS)
	@$(PYTHON_TOOL)/ruff format --no-cache --check $(SOURCE_FOLDERS)
	@$(PYTHON_TOOL)/mypy --cache-dir $(BUILD)/mypy \
	    $(filter-out tests/%,$(call sources,-name '*.py' ! -name 'test_*'))

format: ## rewrite the C and Python files in the house style
	clang-format -i $(C_FILES)
	$(PYTHON_TOOL)/ruff format --no-cache $(SOURCE_FOLDERS)
