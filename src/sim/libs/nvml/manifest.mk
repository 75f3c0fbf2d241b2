SIM_SONAME := libnvidia-ml.so.1
SIM_PREFIX := nvml
SIM_UNVERSIONED := yes
