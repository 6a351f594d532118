/* Preloaded into a build: each process appends its name and its own CPU time to $CPU_LOG. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((destructor)) static void report(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  int log = open(getenv("CPU_LOG"), O_WRONLY | O_APPEND | O_CREAT, 0666);
  dprintf(log, "%s %.6f\n", program_invocation_short_name, used.tv_sec + used.tv_nsec / 1e9);
}
