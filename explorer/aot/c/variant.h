#pragma once

#include <stdint.h>
${include}
#ifdef __cplusplus
extern "C" {
#endif

// tt-linker-backend: $backend
// tt-linker-parameters: $described
// tt-linker-code: $code
// tt-linker: $function:$parameters:$algorithm
$prototype;
void load_$function(void);
void unload_$function(void);

#ifdef __cplusplus
}
#endif
