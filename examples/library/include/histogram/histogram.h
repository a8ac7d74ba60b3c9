#pragma once
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

// How often each byte was seen. Start with zeros: the functions add to it.
typedef struct {
  unsigned long long counts[256];
} histogram;

typedef enum { HISTOGRAM_OK, HISTOGRAM_NO_GPU, HISTOGRAM_GPU_FAILED, HISTOGRAM_UNREADABLE } histogram_status;

void histogram_add_on_cpu(histogram *total, const unsigned char *bytes, size_t size);
histogram_status histogram_add_on_gpu(histogram *total, const unsigned char *bytes, size_t size);

// Counts a file, which may be compressed with gzip. It uses the GPU if there is one.
histogram_status histogram_add_file(histogram *total, const char *path);

#ifdef __cplusplus
}
#endif
