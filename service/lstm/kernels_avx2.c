#define KERNELS_VARIANT KERNELS_AVX2
#include "service/lstm/kernels_template.h"
