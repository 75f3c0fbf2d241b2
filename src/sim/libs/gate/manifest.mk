# No stand-in: python/bsguard/sim loads it into PyTorch, whose exceptions unwind through it.
SIM_SONAME := libbssim-gate.so
SIM_PREFIX := bssim_gate_
SIM_UNVERSIONED := yes

$(SIM_OBJ)/libs/gate/%.o: PART_CFLAGS = $(CUDA_CFLAGS) -fexceptions
