# The Python wheel. pip lays its native tree over an environment's prefix, so `bsguard` on PATH is
# the command itself, with no Python in between.

.PHONY: wheel manylinux-wheel wheel-tree

WHEEL_TREE    := $(BUILD)/tree
WHEEL_OWN     := $(WHEEL_TREE)/libexec/bsguard
WHEEL_BUILD   := $(BUILD)/wheel
WHEEL_TAG     := manylinux_2_28_$(shell uname -m)
CONDA_LIBS    := $(DEPS)/wheel-libraries

# Runs one of the packing tools, and shows what it said only if it fails.
wheel_tool = said=$$(PATH="$$(realpath $(DEPS)/venv/bin):$$PATH" $(1) 2>&1) || { echo "$$said" >&2; exit 1; }

# For a build folder of its own, since the sources are compiled for this layout. The simulator stays
# where neither ldconfig nor the loader looks.
ifneq ($(filter wheel-tree,$(MAKECMDGOALS)),)
override CPPFLAGS += -DBSGUARD_WHEEL
endif

wheel-tree: $(addprefix $(BUILD)/,bsguard libbsguard.so libbsguard-torch.so libbsguard-writes.so sim/preload) \
            $(addprefix $(BUILD)/sim/,$(SIM_LIBRARIES))
	rm -rf $(WHEEL_TREE)
	install -D -t $(WHEEL_TREE)/bin $(BUILD)/bsguard
	install -D -m 644 -t $(WHEEL_TREE)/include include/bsguard.h
	install -D -m 644 -t $(WHEEL_OWN) $(filter $(BUILD)/libbsguard%,$^)
	install -D -m 644 -t $(WHEEL_OWN)/sim $(filter $(BUILD)/sim/%,$^)
	cp --parents $(shell find $(addprefix python/bsguard/,cpu_only handlers miniature sim startup uploads warm) -name '*.py' -o -name '*.txt') $(WHEEL_OWN)
	strip --strip-debug $(WHEEL_TREE)/bin/bsguard $(WHEEL_OWN)/*.so $(WHEEL_OWN)/sim/lib*

# Only the command looks among the bundled libraries. RPATH, unlike RUNPATH, outranks an older copy
# in the user's LD_LIBRARY_PATH.
ifdef BUNDLING
$(BUILD)/bsguard: private CLI_LIBS += -L$(CONDA_LIBS)/lib \
    -Wl,-rpath-link,$(CONDA_LIBS)/lib,--disable-new-dtags,-rpath,'$$ORIGIN/../libexec/bsguard/libraries'
endif

wheel: ## a wheel for any Linux with glibc 2.28, which needs no compiler or toolkit to install
	@$(SETUP) wheel
	+@$(BUILD_QUIETLY) manylinux-wheel

# auditwheel finds nothing left to bundle. It gives the wheel its tag, or refuses to.
manylinux-wheel:
	$(if $(and $(OLD_GLIBC),$(wildcard $(CONDA_LIBS))),,$(error The wheel needs glibc 2.28 and \
	    libraries from conda-forge: install micromamba or conda. 'pip install .' needs neither))
	+$(SUB_MAKE) BUILD=$(WHEEL_BUILD) BUNDLING=1 CC='$(OLD_GLIBC_CC)' \
	    CPPFLAGS='-isystem $(CONDA_LIBS)/include' wheel-tree
	$(call wheel_tool,python packaging/wheel/bundle.py $(WHEEL_BUILD)/tree $(CONDA_LIBS) $(DEPS)/wheel-packages)
	rm -f $(WHEEL_BUILD)/*.whl $(BUILD)/bsguard-*.whl
	$(call wheel_tool,BSGUARD_WHEEL_TREE=$(WHEEL_BUILD)/tree hatchling build -t wheel -d $(WHEEL_BUILD))
	$(call wheel_tool,auditwheel repair --plat $(WHEEL_TAG) --only-plat -w $(BUILD) $(WHEEL_BUILD)/*.whl)
	@echo $(BUILD)/bsguard-*.whl
