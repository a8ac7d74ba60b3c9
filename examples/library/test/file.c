#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include <histogram/histogram.h>

int main(void) {
  char path[] = "/tmp/histogram-XXXXXX";
  gzFile file = gzdopen(mkstemp(path), "wb");
  gzputs(file, "abracadabra");
  gzclose(file);

  histogram total = {{0}};
  histogram_status status = histogram_add_file(&total, path);
  unlink(path);
  printf("status %d, with %llu of 'a' and %llu of 'b'\n", status, total.counts['a'], total.counts['b']);
  if (status != HISTOGRAM_OK || total.counts['a'] != 5 || total.counts['b'] != 2) return 1;
  return histogram_add_file(&total, path) == HISTOGRAM_UNREADABLE ? 0 : 1;
}
