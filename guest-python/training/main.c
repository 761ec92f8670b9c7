/* A plain `python` command, and the little that clang's profiling needs at run time. */
#include <Python.h>
#include <stdint.h>

/* How often one indirect call went to one function. recipe/train.py reads this layout. */
typedef struct {
    const void *caller;
    uint32_t site;
    uint64_t target, count;
} Edge;

enum { MOST_EDGES = 1 << 17 };
static Edge edges[MOST_EDGES];

int __llvm_profile_runtime;

void __llvm_profile_instrument_target(uint64_t target, void *caller, uint32_t site) {
    size_t at = ((uintptr_t)caller * 31 + site * 7919 + target * 104729) % MOST_EDGES;
    for (Edge *edge; (edge = &edges[at])->caller; at = (at + 1) % MOST_EDGES) {
        if (edge->caller == caller && edge->site == site && edge->target == target) break;
    }
    edges[at] = (Edge){caller, site, target, edges[at].count + 1};
}

void __llvm_profile_instrument_memop(uint64_t size, void *caller, uint32_t site) {}

extern char __start___llvm_prf_data[], __stop___llvm_prf_data[];
extern char __start___llvm_prf_names[], __stop___llvm_prf_names[];

/* Where the records, the names and the edges start and end. */
__attribute__((export_name("profile_bounds"))) void **profile_bounds(void) {
    static void *bounds[] = {
        __start___llvm_prf_data, __stop___llvm_prf_data, __start___llvm_prf_names,
        __stop___llvm_prf_names, edges,                  edges + MOST_EDGES,
    };
    return bounds;
}

int main(int argc, char **argv) { return Py_BytesMain(argc, argv); }

/* A command has libc's own allocator, and no session. */
void release_free_memory(void) {}
void use_up_scattered_regions(void) {}
