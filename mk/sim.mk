# The simulated driver, and the stand-ins for NVIDIA's libraries that src/sim/libs/*/manifest.mk
# describe. docs/contributing.md gives a manifest's keys.

SIM_OBJ         := $(BUILD)/obj/src/sim
SIM_GENERATED   := $(SIM_OBJ)/generated
SIM_GENERATIONS := 13 12

$(SIM_OBJ)/%.o: PART_CFLAGS = $(CUDA_CFLAGS)

# Each library takes what it needs from these archives, and has its own copy of it.
SIM_BASE   := $(SIM_OBJ)/base.a
SIM_SHARED := $(SIM_OBJ)/libs.a
sim_sources = $(filter-out %/generation.c,$(wildcard src/sim/$(1)/*.c))

$(SIM_BASE): $(call objects,$(call sim_sources,base))
$(SIM_SHARED): $(call objects,$(call sim_sources,libs))
$(SIM_OBJ)/base/%.o: PART_CFLAGS = $(CUDA_CFLAGS) -fvisibility=hidden

# The driver.

SIM_DRIVER_OBJECTS := $(call objects,$(wildcard src/sim/model/*.c src/sim/api/*.c)) \
                      $(SIM_GENERATED)/entries.o

$(SIM_GENERATED)/api.i:
	@mkdir -p $(@D)
	echo '#include <cudaTypedefs.h>' | \
	    $(CC) -E -P $(CUDA_CFLAGS) -D__CUDA_API_VERSION_INTERNAL -MD -MP -MT $@ -MF $@.d -x c - > $@

$(SIM_GENERATED)/entries.h $(SIM_GENERATED)/entries.c: src/sim/api/entries.awk \
        src/sim/api/traits.txt $(SIM_GENERATED)/api.i
	awk -v part=$(if $(filter %.h,$@),header,source) -f $^ > $@

# Hundreds of wrappers that gain nothing from the optimiser; no-ops ignore their arguments.
$(SIM_GENERATED)/entries.o: $(SIM_GENERATED)/entries.c
	$(COMPILE) -O0 -Wno-unused-parameter -c $< -o $@

$(filter-out $(SIM_OBJ)/model/%,$(SIM_DRIVER_OBJECTS)): $(SIM_GENERATED)/entries.h
$(SIM_DRIVER_OBJECTS): PART_CFLAGS = $(CUDA_CFLAGS) -I$(SIM_OBJ) -fvisibility=hidden

# Never unloaded, since it registers a fork handler and holds the process's share of the cards.
$(BUILD)/sim/libcuda.so.1: $(SIM_DRIVER_OBJECTS) $(SIM_BASE)
$(BUILD)/sim/libcuda.so.1: private SIM_LDFLAGS := -Wl,-z,nodelete
$(BUILD)/sim/libcuda.so.1: private SIM_EXPORTS := { global: cu*; bssim_*; local: *; };

$(BUILD)/sim/libcuda.so: | $(BUILD)/sim/libcuda.so.1
	ln -sf libcuda.so.1 $@

# The libraries.

# X.SUFFIX.o is X.c compiled again with other definitions.
define sim_variant
$(SIM_OBJ)/%.$(1).o: src/sim/%.c
	@mkdir -p $$(@D)
	$$(COMPILE) $(2) -c $$< -o $$@
endef
$(eval $(call sim_variant,thread,-DPER_THREAD_STREAM))
$(foreach major,$(SIM_GENERATIONS), \
    $(eval $(call sim_variant,$(major),-DCUDA_GENERATION=$(major))) \
    $(eval $(call sim_variant,$(major)-thread,-DCUDA_GENERATION=$(major) -DPER_THREAD_STREAM)))

# These three read the manifest that was included last. Their first argument is its folder under
# src/sim, and the second is a generation, if the library has them.
sim_generation_objects = $(SIM_OBJ)/libs/generation.$(2).o \
    $(if $(wildcard src/sim/$(1)/generation.c),$(SIM_OBJ)/$(1)/generation.$(2).o) \
    $(if $(filter generation.c,$(SIM_PER_THREAD)),$(SIM_OBJ)/$(1)/generation.$(2)-thread.o)

# NVIDIA names a library's one symbol version after its SONAME.
define sim_library
sim_file := $(subst %,$(2),$(SIM_SONAME))
SIM_LIBRARIES += $$(sim_file)
SIM_PRELOADS_$(2) += $(if $(SIM_PRELOAD),$(SIM_PRELOAD)/$$(sim_file))
$(BUILD)/sim/$$(sim_file): $(call objects,$(call sim_sources,$(1))) \
    $(patsubst %.c,$(SIM_OBJ)/$(1)/%.thread.o,$(filter-out generation.c,$(SIM_PER_THREAD))) \
    $(if $(2),$(sim_generation_objects)) $(if $(SIM_REFUSE),$(SIM_OBJ)/$(1)/refusals.o) \
    $(SIM_SHARED) $(SIM_BASE) src/sim/$(1)/manifest.mk
$(BUILD)/sim/$$(sim_file): private SIM_EXPORTS := $(if $(SIM_UNVERSIONED),,$$(sim_file)) \
    { global: $(SIM_PREFIX)*; __$(SIM_PREFIX)*; local: *; };
endef

define sim_refusals
$(SIM_OBJ)/$(1)/refusals.o: src/sim/libs/refusals.sh src/sim/$(1)/manifest.mk \
        $(addprefix src/sim/$(1)/,$(filter %.txt,$(SIM_REFUSE))) \
        $(wildcard $(patsubst %,$(CUDA_LIB_DIR)/%.so.$(CUDA_MAJOR),$(filter-out %.txt,$(SIM_REFUSE))))
	@mkdir -p $$(@D)
	$$< $(SIM_PREFIX) $$(filter-out %.sh %.mk,$$^) >$$(@:.o=.c)
	$$(CC) $$(BASE_CFLAGS) -fPIC -c $$(@:.o=.c) -o $$@
endef

SIM_LIBRARIES := libcuda.so.1
$(foreach major,$(SIM_GENERATIONS),$(eval SIM_PRELOADS_$(major) :=))
SIM_PRELOADS_ :=
$(foreach folder,$(patsubst src/sim/%/manifest.mk,%,$(wildcard src/sim/libs/*/manifest.mk)), \
    $(foreach key,SONAME PREFIX PRELOAD REFUSE PER_THREAD UNVERSIONED,$(eval SIM_$(key) :=)) \
    $(eval include src/sim/$(folder)/manifest.mk) \
    $(eval $(call sim_refusals,$(folder))) \
    $(if $(findstring %,$(SIM_SONAME)), \
        $(foreach major,$(SIM_GENERATIONS),$(eval $(call sim_library,$(folder),$(major)))), \
        $(eval $(call sim_library,$(folder),))))

$(addprefix $(BUILD)/sim/,$(SIM_LIBRARIES)):
	@mkdir -p $(@D)
	@echo '$(SIM_EXPORTS)' >$(SIM_OBJ)/$(@F).map
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -pthread -Wl,-Bsymbolic,-z,defs,-soname,$(@F) $(SIM_LDFLAGS) \
	    -Wl,--version-script,$(SIM_OBJ)/$(@F).map $(filter %.o,$^) $(filter %.a,$^) -ldl -o $@

# Frameworks find their libraries by RPATH, which only a preloaded file of that SONAME outranks.
SIM_PRELOADS := $(notdir $(foreach major,$(SIM_GENERATIONS),$(sort $(SIM_PRELOADS_$(major)))) \
                    $(sort $(SIM_PRELOADS_)))

$(BUILD)/sim/preload: $(addprefix $(BUILD)/sim/,$(SIM_PRELOADS))
	printf '%s\n' $(SIM_PRELOADS) >$@

all: $(addprefix $(BUILD)/sim/,$(SIM_LIBRARIES) libcuda.so preload)
