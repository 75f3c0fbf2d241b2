# The checks of shared GPUs: among them a group under random kills, and real Slurm.

.PHONY: stress check-slurm

$(BUILD)/tests/unit/test_growth: $(call objects,src/shim/watch/growth.c)

STRESS_KILLS ?= 10000
STRESS_SEED  ?= $(shell date +%s)

stress: all $(BUILD)/tests/stress ## 64 members of a group through 10,000 random SIGKILLs
	STRESS_KILLS=$(STRESS_KILLS) STRESS_SEED=$(STRESS_SEED) \
	    $(PYTHON) -m pytest --build $(BUILD) -q -s tests/shim/test_stress.py

# The cluster gets a network of its own, and a PID namespace so that nothing outlives the tests.
SLURM_SANDBOX = unshare $(if $(filter 0,$(shell id -u)),,--map-current-user --keep-caps) \
                --net --uts --pid --fork --kill-child --mount-proc

check-slurm: all $(BUILD)/tests/member ## the task prolog and find --launcher on two Slurm nodes
	$(SLURM_SANDBOX) sh -c '"$$@"; exit' sh $(PYTHON) -m pytest --build $(BUILD) tests/slurm
