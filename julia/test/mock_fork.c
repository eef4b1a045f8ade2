/* Exports the getters of the patched runtimes. The workload moves them with mock_advance. */
#include <stdint.h>
#include <stdlib.h>

static uint64_t calls;
static void *target;

void mock_advance(void *method, uint64_t count) {
    target = method;
    calls += count;
}

/* The 32-bit counters start near their end, to wrap in the second run of 1,000 calls. */
int jl_tv_getmetric(int index) { return (int)(uint32_t)((calls - 1500) * index); }

#ifdef LOG_BOXES
void jl_log_box_input(int32_t size) { (void)size; }
uint64_t jl_num_boxed_inputs(void) { return 2 * calls; }
uint64_t jl_boxed_inputs_size(void) { return 48 * calls; }
uint64_t jl_num_boxed_returns(void) { return calls; }
uint64_t jl_boxed_returns_size(void) { return 16 * calls; }
uint64_t jl_extra_num_boxed_inputs(void) { return 3 * calls; }
uint64_t jl_extra_boxed_inputs_size(void) { return 72 * calls; }
int32_t jl_get_num_dynamic_dispatches(void *method) {
    return method == target ? (int32_t)(uint32_t)(INT32_MAX - 1500 + calls) : 0;
}
int64_t jl_get_dynamic_dispatch_ns(void *method) { return method == target ? 12 * calls : 0; }
#else
/* The real ones throw in such a build, so they must not be called. */
int32_t jl_get_num_dynamic_dispatches(void *method) { (void)method; abort(); }
int64_t jl_get_dynamic_dispatch_ns(void *method) { (void)method; abort(); }
#endif
