SIM_SONAME := libcublas.so.%
SIM_PREFIX := cublas
SIM_PRELOAD := 20
SIM_REFUSE := libcublas
