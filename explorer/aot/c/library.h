/* Written by `explorer link`. Each call returns 0 on success. */
#pragma once

#include <stdint.h>
${include}
#ifdef __cplusplus
extern "C" {
#endif
$kernels
#ifdef __cplusplus
}
#endif
