/* Included in place of the CUDA headers when there are none, so that the first error says why. */
#error "This part needs a CUDA 12 or 13 toolkit. Run scripts/setup.sh, or set CUDA_HOME."
