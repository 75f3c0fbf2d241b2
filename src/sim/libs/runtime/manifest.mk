SIM_SONAME := libcudart.so.%
SIM_PREFIX := cuda
SIM_PRELOAD := 10
SIM_REFUSE := libcudart names.txt
SIM_PER_THREAD := copy.c generation.c launch.c ordered.c
