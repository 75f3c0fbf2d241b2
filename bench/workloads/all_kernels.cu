/* All kernels as one unit, since most of nvcc's time goes into reading its own headers. */
#include "kernels_data.cuh"
#include "kernels_dense.cuh"
#include "kernels_image.cuh"
#include "kernels_sequence.cuh"
