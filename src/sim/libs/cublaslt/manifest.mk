SIM_SONAME := libcublasLt.so.%
SIM_PREFIX := cublasLt
SIM_PRELOAD := 30
SIM_REFUSE := libcublasLt
