# Where the CUDA toolkit is.

CUDA_HOME    ?= /usr/local/cuda
CUDA_CFLAGS  := -isystem $(CUDA_HOME)/include
CUDA_LIB_DIR := $(CUDA_HOME)/lib64
NVCC         := $(CUDA_HOME)/bin/nvcc
