/* Built as libcudart.so. Strata looks only at the names of loaded libraries. */
extern const int stand_in_for_gpu_runtime;
const int stand_in_for_gpu_runtime = 1;
