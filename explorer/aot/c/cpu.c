/* Written by `explorer compile`. The assembly beside it needs a CPU with the instructions of $cpu. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* CUDA's numbers for the same errors. */
enum { TT_INVALID_VALUE = 1, TT_ASSERTION_FAILED = 710 };

struct tt_arguments {
$fields};

struct tt_launch {
  void (*call)(void *, const struct tt_arguments *, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t);
  void *kernel;
  double *cost;
  int (*print)(const char *);
  void *checker;
  int64_t threads, cooperative, grid[3];
  struct tt_arguments arguments;
};

/* In triton_cpu_runtime.s. */
void triton_cpu_initialise(void);
void triton_cpu_forget_workers(void);
char *triton_cpu_launch(const struct tt_launch *);

void ${function}_program(${types}int32_t, int32_t, int32_t, int32_t, int32_t, int32_t);

/* All variants share these. */
__attribute__((weak)) pthread_once_t triton_cpu_once = PTHREAD_ONCE_INIT;
__attribute__((weak)) int64_t triton_cpu_threads;

static void tt_start(void) {
  const char *setting = getenv("$threads_variable");
  cpu_set_t cores;
  triton_cpu_threads = setting ? atoi(setting) : 0;
  if (triton_cpu_threads < 1 || triton_cpu_threads > $max_threads)
    triton_cpu_threads = sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
  triton_cpu_initialise();
  pthread_atfork(NULL, NULL, triton_cpu_forget_workers);
}
$half_floats
static void tt_call(void *kernel, const struct tt_arguments *arguments,
                    int64_t size_x, int64_t size_y, int64_t size_z, int64_t x, int64_t y, int64_t z) {
  (void)kernel, (void)arguments;
  ${function}_program(${operands}size_x, size_y, size_z, x, y, z);
}

static int tt_print(const char *line) {
  puts(line);
  return 0;
}

static int tt_run(struct tt_arguments arguments, int64_t x, int64_t y, int64_t z) {
  static double cost = 1e18;
  if (x < 0 || y < 0 || z < 0 || (x | y | z) > INT32_MAX || (double)x * y * z > 0x1p62) return TT_INVALID_VALUE;
  int64_t programs = x * y * z;
  if (programs == 0) return 0;
  pthread_once(&triton_cpu_once, tt_start);
  int64_t threads = $threads;
  if (threads > $max_threads) return TT_INVALID_VALUE;
  struct tt_launch launch = {
    tt_call, NULL, &cost, tt_print, NULL, threads < programs ? threads : programs, $cooperative, {x, y, z}, arguments,
  };
  char *failure = triton_cpu_launch(&launch);
  if (!failure) return 0;
  fprintf(stderr, "%s\n", failure);
  free(failure);
  return TT_ASSERTION_FAILED;
}

$prototype {
  (void)stream;
  return tt_run((struct tt_arguments){$values}, $grid);
}

void load_$function(void) {}

void unload_$function(void) {}
