/* Whether this process may pass device buffers, which Strata cannot take. */
#ifndef EMBED_GPU_H
#define EMBED_GPU_H

#include <stdatomic.h>
#include <stdbool.h>

/* The file name of a loaded GPU runtime, or NULL if there is none that counts. */
const char *embed_gpu_start(bool ignore);

/* Whether one was loaded after start-up. The ranks can no longer agree to fall back, so from then
 * on this one checks the buffers of each call. */
extern atomic_bool embed_late_gpu __attribute__((visibility("hidden")));

/* Sets it if need be. This is cheap unless a library has been loaded since the last look. */
void embed_gpu_look_again(void);

/* False for a device's own memory, which is mapped for the processor without access or not at all.
 */
bool embed_cpu_can_read(const void *address);

#endif
