#define KERNELS_VARIANT KERNELS_AVX512
#include "service/lstm/kernels_template.h"
