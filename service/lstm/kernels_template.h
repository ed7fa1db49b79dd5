// The one source of the kernels. The file that includes it names the variant, and the flags that
// file is built with decide the vectors.
#pragma once

#include "service/lstm/kernel_encode.h"
#include "service/lstm/kernel_table.h"
#include "service/lstm/kernel_train.h"

const Kernels KERNELS_VARIANT = {
    .encode = encode, .look_up = look_up, .backpropagate = backpropagate, .adam = adam};
