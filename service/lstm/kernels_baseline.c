#define KERNELS_VARIANT KERNELS_BASELINE
#include "service/lstm/kernels_template.h"
