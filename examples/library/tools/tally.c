#include <stdio.h>

#include <histogram/histogram.h>

int main(int argc, char **argv) {
  histogram total = {{0}};
  for (int arg = 1; arg < argc; arg++) {
    if (histogram_add_file(&total, argv[arg]) == HISTOGRAM_OK) continue;
    fprintf(stderr, "tally: can't count %s\n", argv[arg]);
    return 1;
  }
  for (int byte = 0; byte < 256; byte++)
    if (total.counts[byte]) printf("%02x %llu\n", byte, total.counts[byte]);
}
