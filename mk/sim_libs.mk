# The simulated runtime and libraries, under the genuine SONAMEs and symbol versions.

SIM_OBJ         := $(BUILD)/obj/src/sim/libs
SIM_GENERATIONS := 13 12
SIM_STAND_INS   := $(foreach major,$(SIM_GENERATIONS),libcudart.so.$(major) \
                       libcublas.so.$(major) libcublasLt.so.$(major)) \
                   libcudnn.so.9 libnccl.so.2 libbssim-others.so
SIM_LAYER       := $(SIM_OBJ)/driver.o $(LIB_SIM_COMMON)

all: $(BUILD)/sim/preload

# Frameworks find their libraries by RPATH, which only a preloaded file of that SONAME outranks.
$(BUILD)/sim/preload: $(addprefix $(BUILD)/sim/,$(SIM_STAND_INS))
	printf '%s\n' $(SIM_STAND_INS) >$@

$(SIM_OBJ)/%.o: \
    PART_CFLAGS = $(CUDA_CFLAGS)

# X.SUFFIX.o is X.c compiled again with other definitions.
define sim_variant
$(SIM_OBJ)/%.$(1).o: src/sim/libs/%.c
	@mkdir -p $$(@D)
	$$(COMPILE) $(2) -c $$< -o $$@
endef
$(eval $(call sim_variant,thread,-DPER_THREAD_STREAM))
$(foreach major,$(SIM_GENERATIONS), \
    $(eval $(call sim_variant,$(major),-DCUDA_GENERATION=$(major))) \
    $(eval $(call sim_variant,$(major)-thread,-DCUDA_GENERATION=$(major) -DPER_THREAD_STREAM)))

# Arguments: the folder, the prefix of its functions, and the toolkit's library of them, if any.
define sim_refusals
$(SIM_OBJ)/$(1)/refusals.o: src/sim/libs/refusals.sh src/sim/libs/generation.h \
        $(wildcard src/sim/libs/$(1)/names.txt) $(if $(3),$(wildcard $(CUDA_LIB_DIR)/$(3).so.$(CUDA_MAJOR)))
	@mkdir -p $$(@D)
	$$< $(2) $$(filter-out %.sh %.h,$$^) >$$(@:.o=.c)
	$$(CC) $$(BASE_CFLAGS) -fPIC -c $$(@:.o=.c) -o $$@
endef
$(eval $(call sim_refusals,runtime,cuda,libcudart))
$(eval $(call sim_refusals,cublas,cublas,libcublas))
$(eval $(call sim_refusals,cublaslt,cublasLt,libcublasLt))
$(eval $(call sim_refusals,cudnn,cudnn))
$(eval $(call sim_refusals,nccl,nccl))

sim_objects = $(call objects,$(filter-out %/generation.c,$(wildcard src/sim/libs/$(1)/*.c))) \
              $(SIM_OBJ)/$(1)/refusals.o $(SIM_LAYER)

$(foreach major,$(SIM_GENERATIONS), \
    $(eval $(BUILD)/sim/libcudart.so.$(major): $(call sim_objects,runtime) \
        $(patsubst %,$(SIM_OBJ)/runtime/%.o,copy.thread launch.thread ordered.thread \
            generation.$(major) generation.$(major)-thread) $(SIM_OBJ)/generation.$(major).o) \
    $(eval $(BUILD)/sim/libcublas.so.$(major): $(call sim_objects,cublas) \
        $(SIM_OBJ)/generation.$(major).o) \
    $(eval $(BUILD)/sim/libcublasLt.so.$(major): $(call sim_objects,cublaslt) \
        $(SIM_OBJ)/generation.$(major).o))
$(BUILD)/sim/libcudnn.so.9: $(call sim_objects,cudnn)
$(BUILD)/sim/libnccl.so.2: $(call sim_objects,nccl)
$(BUILD)/sim/libbssim-others.so: $(call objects,src/sim/libs/others/others.c) $(LIB_SIM_COMMON)

# NVIDIA names each library's one symbol version after its SONAME. NCCL has none.
sim_version = $(filter-out libnccl% libbssim%,$(@F))

$(addprefix $(BUILD)/sim/,$(SIM_STAND_INS)):
	@mkdir -p $(@D)
	@echo '$(sim_version) { global: cu*; __cuda*; nccl*; local: *; };' >$(SIM_OBJ)/$(@F).map
	$(CC) $(CFLAGS) $(LDFLAGS) $(SIM_LDFLAGS) -Wl,-z,defs,-soname,$(@F) \
	    -Wl,--version-script,$(SIM_OBJ)/$(@F).map $(filter %.o,$^) $(filter %.a,$^) -ldl -o $@

RUNTIME_CHECKS := $(BUILD)/tests/runtime_checks $(BUILD)/tests/runtime_checks_per_thread

test-programs: $(RUNTIME_CHECKS)

$(BUILD)/obj/tests/runtime_checks.o $(BUILD)/obj/tests/runtime_checks_per_thread.o: \
        tests/programs/runtime/checks.cu
	@mkdir -p $(@D)
	$(NVCC) -arch=sm_75 -Xcompiler -Wall,-Wextra,-fPIC,-fno-exceptions,-fno-threadsafe-statics \
	    $(if $(findstring per_thread,$@),--default-stream per-thread) -c $< -o $@

$(RUNTIME_CHECKS): $(BUILD)/tests/%: $(BUILD)/obj/tests/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ $(CUDA_LDFLAGS) -lcublas -lcudart -o $@
