SIM_SONAME := libcudnn.so.9
SIM_PREFIX := cudnn
SIM_PRELOAD := 40
SIM_REFUSE := names.txt
