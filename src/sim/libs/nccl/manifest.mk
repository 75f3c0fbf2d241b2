SIM_SONAME := libnccl.so.2
SIM_PREFIX := nccl
SIM_PRELOAD := 50
SIM_REFUSE := names.txt
SIM_UNVERSIONED := yes
