# Tests and benchmarks that need PyTorch. TORCH_PYTHON names an interpreter that already has it.

.PHONY: check-torch bench-a100 torch-ready

TORCH_VENV   := $(DEPS)/torch13
TORCH_PYTHON ?= $(TORCH_VENV)/bin/python

torch-ready:
	@$(SETUP) base $(if $(filter $(TORCH_VENV)/%,$(TORCH_PYTHON)),torch)
	+@$(BUILD_QUIETLY) all

check-torch: torch-ready ## the tests with real PyTorch; installs it unless TORCH_PYTHON is set
	TORCH_PYTHON='$(TORCH_PYTHON)' $(PYTHON) -m pytest tests/torch --build=$(BUILD) $(PYTEST_ARGS)

bench-a100: $(if $(A100_CSV),torch-ready) ## simulated memory against a real A100's; A100_CSV=FILE
ifdef A100_CSV
	$(BUILD)/bsguard run --sim a100-40g --log-level quiet -- $(TORCH_PYTHON) bench/a100_mlp.py '$(A100_CSV)'
else
	@echo "bench-a100 skipped: set A100_CSV to the measurements (see docs/pytorch.md)"
endif

bench: bench-a100
