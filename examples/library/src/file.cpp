#include <zlib.h>

#include <vector>

#include <histogram/histogram.h>

void histogram_add_on_cpu(histogram *total, const unsigned char *bytes, size_t size) {
  for (size_t at = 0; at < size; at++) total->counts[bytes[at]]++;
}

histogram_status histogram_add_file(histogram *total, const char *path) {
  gzFile file = gzopen(path, "rb");
  if (!file) return HISTOGRAM_UNREADABLE;
  std::vector<unsigned char> chunk(1 << 22);
  histogram_status status = HISTOGRAM_OK;
  int size = 0;
  while (status != HISTOGRAM_GPU_FAILED && (size = gzread(file, chunk.data(), chunk.size())) > 0) {
    if (status == HISTOGRAM_OK) status = histogram_add_on_gpu(total, chunk.data(), size);
    if (status == HISTOGRAM_NO_GPU) histogram_add_on_cpu(total, chunk.data(), size);
  }
  if (gzclose(file) != Z_OK || size < 0) return HISTOGRAM_UNREADABLE;
  return status == HISTOGRAM_NO_GPU ? HISTOGRAM_OK : status;
}
