SIM_SONAME := libbssim-others.so
SIM_PREFIX := cu
SIM_PRELOAD := 90
SIM_UNVERSIONED := yes
