#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <histogram/histogram.h>

enum { SKIP = 77 };

int main(int argc, char **argv) {
  size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
  unsigned char *bytes = malloc(size);
  for (size_t at = 0; at < size; at++) bytes[at] = (unsigned char)rand();

  histogram expected = {{0}}, actual = {{0}};
  histogram_add_on_cpu(&expected, bytes, size);
  histogram_status status = histogram_add_on_gpu(&actual, bytes, size);
  free(bytes);
  if (status == HISTOGRAM_NO_GPU) {
    puts("histogram: no GPU was found, so nothing was run or checked");
    return SKIP;
  }
  int ok = status == HISTOGRAM_OK && memcmp(&expected, &actual, sizeof actual) == 0;
  printf("histogram: %s\n", ok ? "correct" : "WRONG");
  return ok ? 0 : 1;
}
