/* Whether this process may pass device buffers, which Strata cannot take. */
#ifndef EMBED_GPU_H
#define EMBED_GPU_H

/* The file name of a loaded GPU runtime, or NULL if there is none that counts. */
const char *embed_gpu_runtime(void);

#endif
