#include "base/arena.h"

#include <stdlib.h>
#include <sys/mman.h>

/* Under AddressSanitizer all but the live allocations is poisoned, so an overrun shows. */
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

enum { CACHE_LINE = 64, SMALLEST_BLOCK = 1 << 18, HUGE_PAGE = 1 << 21 };

/* A header in the first cache line of its own memory. */
typedef struct arena_block {
    struct arena_block *next;
    size_t size;
} arena_block;

static void poison(arena_block *block) {
    ASAN_POISON_MEMORY_REGION((char *)block + CACHE_LINE, block->size - CACHE_LINE);
}

static arena_block *new_block(size_t least_size) {
    const size_t alignment = least_size > SMALLEST_BLOCK ? HUGE_PAGE : CACHE_LINE;
    const size_t size = round_up(max64((int64_t)least_size, SMALLEST_BLOCK), (int64_t)alignment);
    arena_block *block = aligned_alloc(alignment, size);
    if (!block) return NULL;
#ifdef MADV_HUGEPAGE
    /* Fewer page faults and TLB misses. It is only advice, so a refusal does not matter. */
    if (alignment == HUGE_PAGE) (void)madvise(block, size, MADV_HUGEPAGE);
#endif
    *block = (arena_block){.size = size};
    poison(block);
    return block;
}

/* Moves on to the next block with room for `bytes`, adding one if there is none. */
static bool advance(tg_arena *arena, size_t bytes) {
    const size_t needed = CACHE_LINE + bytes;
    arena_block **link = arena->current ? &arena->current->next : &arena->first;
    while (*link && (*link)->size < needed) link = &(*link)->next;
    if (!*link) {
        *link = new_block(needed > arena->capacity ? needed : arena->capacity);
        if (!*link) *link = new_block(needed); /* near a limit, doubling may fail where this fits */
        if (!*link) return false;
        arena->capacity += (*link)->size;
    }
    arena->current = *link;
    arena->used = CACHE_LINE;
    return true;
}

void *tg_arena_allocate(tg_arena *arena, size_t count, size_t item_size, tg_error *error) {
    size_t bytes = 0;
    const bool absurd = __builtin_mul_overflow(count, item_size, &bytes) || bytes > SIZE_MAX / 4;
    /* The spare line keeps tensors of power-of-two sizes from sharing cache sets, and is the poisoned gap. */
    const size_t padded = absurd ? 0 : round_up((int64_t)bytes, CACHE_LINE) + CACHE_LINE;
    const bool fits = arena->current && arena->used + padded <= arena->current->size;
    if (absurd || (!fits && !advance(arena, padded))) {
        tg_error_set(error, TG_NO_MEMORY, "out of memory: cannot allocate %.0f bytes",
                     (double)count * (double)item_size);
        return NULL;
    }
    char *memory = (char *)arena->current + arena->used;
    arena->used += padded;
    ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
    return memory;
}

void tg_arena_reset(tg_arena *arena) {
    if (!arena->current) return;
    for (arena_block *block = arena->first; block != arena->current->next; block = block->next) poison(block);
    arena->current = NULL;
}

void tg_arena_free(tg_arena *arena) {
    for (arena_block *block = arena->first, *next = NULL; block; block = next) {
        next = block->next;
        free(block);
    }
    *arena = (tg_arena){0};
}
