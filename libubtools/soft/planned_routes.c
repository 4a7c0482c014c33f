/*
 * The routes that the built-in fabric manager would write: dimension order on a whole mesh, and
 * otherwise up then down, by rank in a search from the first node. Neither can deadlock on one
 * virtual lane. A Clos keeps all its paths, since the root is at its edge.
 *
 * A superpod's tables have a hundred million entries, so they are worked out when they are read:
 * for a block of 64 CNAs at once, with vector arithmetic.
 */
#include "base/util.h"
#include "soft/model.h"

enum { BLOCK_CNAS = 64, VECTOR_CNAS = 8, VECTORS = BLOCK_CNAS / VECTOR_CNAS };
enum { RECENT_BLOCKS = 32, CACHE_BYTES = 256 << 20, NO_BLOCK = INT32_MAX };

/* A distance is ARRIVED plus twice the hops, plus one unless the way goes only down. */
enum { HOP = 2, GOES_UP = 1, ARRIVED = INT16_MIN + HOP, UNREACHABLE = INT16_MAX - HOP };

/* A comparison of two gives all ones where it holds. */
typedef int16_t vector __attribute__((vector_size(VECTOR_CNAS * sizeof(int16_t))));

/* A number for each CNA of a block. */
union row {
    vector vectors[VECTORS];
    int16_t of_cna[BLOCK_CNAS];
};

struct block {
    uint64_t assigned; /* a bit for each CNA that a node has */
    /* For each node: a bit for each CNA at which its entry changes, and where those entries are. */
    uint64_t *changes;
    uint32_t *first_dword;
    struct buffer dwords;
    size_t bytes;
    bool needed_before;
};

struct route_cache {
    struct block *blocks;
    size_t block_count, bytes;
    /* A sweep over all destinations needs each block once, so a new one is kept only briefly. */
    struct block *recent[RECENT_BLOCKS];
    size_t recent_count;
    union row *distances; /* by rank */
    uint32_t distances_block;
    union row port_bits[2 * MOST_ROUTE_WORDS]; /* one node's entries, 16 ports to a row */
};

static void drop_block(struct route_cache *cache, struct block *block)
{
    free(block->changes);
    free(block->first_dword);
    free(block->dwords.data);
    cache->bytes -= block->bytes;
    *block = (struct block){.needed_before = true};
}

void forget_routes(struct soft *soft)
{
    struct route_cache *cache = soft->route_cache;
    if (!cache)
        return;
    for (size_t i = 0; i < cache->block_count; i++)
        drop_block(cache, &cache->blocks[i]);
    free(cache->blocks);
    free(cache->distances);
    free(cache);
    soft->route_cache = NULL;
}

/* NULL if memory ran out. */
static struct route_cache *need_cache(struct soft *soft)
{
    refresh_routes(soft);
    if (soft->route_cache && soft->route_cache->bytes > CACHE_BYTES)
        forget_routes(soft);
    if (soft->route_cache)
        return soft->route_cache;
    struct route_cache *cache = malloc(sizeof *cache);
    size_t block_count = soft->highest_cna / BLOCK_CNAS + 1;
    struct block *blocks = calloc(block_count, sizeof *blocks);
    union row *distances = calloc(soft->plan->node_count + 1, sizeof *distances);
    if (!cache || !blocks || !distances) {
        free(cache);
        free(blocks);
        free(distances);
        return NULL;
    }
    memset(cache, 0, offsetof(struct route_cache, port_bits));
    cache->blocks = blocks;
    cache->block_count = block_count;
    cache->distances = distances;
    cache->distances_block = NO_BLOCK;
    soft->route_cache = cache;
    return cache;
}

static const struct soft_node *owner_of(const struct soft *soft, uint32_t cna)
{
    return cna <= soft->highest_cna && soft->by_cna[cna] ? &soft->nodes[soft->by_cna[cna] - 1]
                                                         : NULL;
}

static void fill_row(union row *row, int16_t number)
{
    for (size_t i = 0; i < VECTORS; i++)
        row->vectors[i] = (vector){0} + number;
}

/* Lowers each distance to that of the way through a neighbour. */
static inline void go_through(union row *restrict own, const union row *restrict neighbour)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < VECTORS; i++) {
        vector through = neighbour->vectors[i] + (int16_t)HOP;
        vector shorter = through < own->vectors[i];
        own->vectors[i] ^= (own->vectors[i] ^ through) & shorter;
    }
}

/* Returns whether a mesh needs another round. */
static bool find_ways_down(const struct soft *soft, union row *distances)
{
    union row unreachable;
    bool changed = false;
    fill_row(&unreachable, UNREACHABLE);
    for (uint32_t rank = (uint32_t)soft->plan->node_count; rank--;) {
        if (memcmp(distances[rank].of_cna, unreachable.of_cna, sizeof unreachable) == 0)
            continue;
        for (uint32_t i = soft->first_link[rank]; i < soft->first_link[rank + 1]; i++) {
            uint32_t peer = soft->neighbours[i];
            if (peer < rank) {
                go_through(&distances[peer], &distances[rank]);
            } else if (peer > rank && soft->whole_mesh) {
                union row before = distances[peer];
                go_through(&distances[peer], &distances[rank]);
                changed =
                    changed || memcmp(before.of_cna, distances[peer].of_cna, sizeof before) != 0;
            }
        }
    }
    return changed;
}

/* A node that can go down must: its table cannot know whether a packet came from above. */
static void find_ways_up(const struct soft *soft, union row *distances)
{
    for (uint32_t rank = 0; rank < soft->plan->node_count; rank++) {
        union row up;
        fill_row(&up, UNREACHABLE);
        for (uint32_t i = soft->first_link[rank]; i < soft->first_link[rank + 1]; i++)
            if (soft->neighbours[i] < rank)
                go_through(&up, &distances[soft->neighbours[i]]);
        for (size_t i = 0; i < VECTORS; i++) {
            vector *own = &distances[rank].vectors[i];
            *own ^= (*own ^ (up.vectors[i] | (int16_t)GOES_UP)) & (*own == (int16_t)UNREACHABLE);
        }
    }
}

static void find_distances(const struct soft *soft, struct route_cache *cache, uint32_t block)
{
    if (cache->distances_block == block)
        return;
    cache->distances_block = block;
    for (size_t rank = 0; rank < soft->plan->node_count; rank++)
        fill_row(&cache->distances[rank], UNREACHABLE);
    /* A CNA that nobody has goes with the one before, so that it makes no entry change. */
    const struct soft_node *to = NULL;
    for (uint32_t i = 0; i < BLOCK_CNAS; i++) {
        const struct soft_node *owner = owner_of(soft, block * BLOCK_CNAS + i);
        to = owner ? owner : to;
        if (to)
            cache->distances[to->rank].of_cna[i] = ARRIVED;
    }
    while (find_ways_down(soft, cache->distances))
        continue;
    find_ways_up(soft, cache->distances);
}

/* Sets the bit of each port whose far end is a hop nearer. */
static void choose_ports(const struct soft *soft, const union row *restrict distances,
                         const struct soft_node *node, union row *restrict port_bits)
{
    union row above, below; /* the distance that such a neighbour has */
    for (size_t i = 0; i < VECTORS; i++) {
        vector own = distances[node->rank].vectors[i];
        above.vectors[i] = own - (int16_t)HOP;
        vector goes_up = (own & (int16_t)GOES_UP) != 0;
        below.vectors[i] = (above.vectors[i] & ~goes_up) | (goes_up & INT16_MAX);
    }
    memset(port_bits, 0, 2 * sizeof *port_bits * ubt_route_words(node->port_count));
    for (uint32_t number = 0; number < node->port_count; number++) {
        uint32_t peer = node->ports[number].peer_rank;
        if (peer == NO_RANK)
            continue;
        const vector *far = distances[peer].vectors;
        vector *bits = port_bits[number / 16].vectors;
        int16_t bit = (int16_t)(1U << number % 16);
        if (soft->whole_mesh) {
            /* Only the first such port counts, which is that of the lowest dimension. */
            for (size_t i = 0; i < VECTORS; i++) {
                vector nearer = far[i] == below.vectors[i];
                bits[i] |= nearer & bit;
                below.vectors[i] = (below.vectors[i] & ~nearer) | (nearer & INT16_MAX);
            }
        } else if (peer < node->rank) {
#pragma GCC unroll 8
            for (size_t i = 0; i < VECTORS; i++)
                bits[i] |= ((far[i] | (int16_t)GOES_UP) == above.vectors[i]) & bit;
        } else {
#pragma GCC unroll 8
            for (size_t i = 0; i < VECTORS; i++)
                bits[i] |= (far[i] == below.vectors[i]) & bit;
        }
    }
}

static void store_entries(struct block *block, const struct soft_node *node,
                          const union row *port_bits)
{
    size_t words = ubt_route_words(node->port_count);
    uint64_t changes = 1;
    for (const union row *row = port_bits; row < port_bits + 2 * words; row++) {
        if (memcmp(row->of_cna, row->of_cna + 1, sizeof *row - sizeof *row->of_cna) == 0)
            continue;
        for (size_t i = 1; i < BLOCK_CNAS; i++)
            changes |= (uint64_t)(row->of_cna[i] != row->of_cna[i - 1]) << i;
    }
    block->changes[node->index] = changes;
    block->first_dword[node->index] = (uint32_t)(block->dwords.size / sizeof(uint32_t));
    for (; changes; changes &= changes - 1) {
        int place = __builtin_ctzll(changes);
        for (size_t word = 0; word < words; word++) {
            uint32_t dword = (uint16_t)port_bits[2 * word].of_cna[place] |
                             (uint32_t)(uint16_t)port_bits[2 * word + 1].of_cna[place] << 16;
            buffer_add(&block->dwords, &dword, sizeof dword);
        }
    }
}

/* NULL if memory ran out. */
static const struct block *need_block(struct soft *soft, uint32_t number)
{
    struct route_cache *cache = need_cache(soft);
    if (!cache)
        return NULL;
    struct block *block = &cache->blocks[number];
    if (block->changes)
        return block;
    size_t nodes = soft->plan->node_count;
    block->changes = calloc(nodes, sizeof *block->changes);
    block->first_dword = calloc(nodes, sizeof *block->first_dword);
    find_distances(soft, cache, number);
    for (size_t i = 0; i < nodes && block->changes && block->first_dword; i++) {
        choose_ports(soft, cache->distances, &soft->nodes[i], cache->port_bits);
        store_entries(block, &soft->nodes[i], cache->port_bits);
    }
    if (!block->changes || !block->first_dword || block->dwords.failed) {
        drop_block(cache, block);
        return NULL;
    }
    for (uint32_t i = 0; i < BLOCK_CNAS; i++)
        block->assigned |= (uint64_t)(owner_of(soft, number * BLOCK_CNAS + i) != NULL) << i;
    block->bytes =
        block->dwords.size + nodes * (sizeof *block->changes + sizeof *block->first_dword);
    cache->bytes += block->bytes;
    if (!block->needed_before) {
        struct block **oldest = &cache->recent[cache->recent_count++ % RECENT_BLOCKS];
        if (*oldest)
            drop_block(cache, *oldest);
        *oldest = block;
    }
    return block;
}

/* Writes one word of the entries from `first` to before `end`, which are places in the block. */
static void expand_word(const struct block *block, const struct soft_node *node, uint32_t word,
                        uint32_t first, uint32_t end, uint32_t *dwords)
{
    size_t words = ubt_route_words(node->port_count);
    const uint32_t *next =
        (const uint32_t *)(const void *)block->dwords.data + block->first_dword[node->index] + word;
    uint64_t assigned = block->assigned;
    for (uint64_t changes = block->changes[node->index]; changes; next += words) {
        uint32_t from = MAX((uint32_t)__builtin_ctzll(changes), first);
        changes &= changes - 1;
        uint32_t to = MIN(changes ? (uint32_t)__builtin_ctzll(changes) : BLOCK_CNAS, end);
        uint32_t value = *next;
        for (uint32_t place = from; value && place < to; place++)
            dwords[(place - first) * words] = assigned >> place & 1 ? value : 0;
    }
}

void planned_routes(struct soft *soft, const struct soft_node *node, uint32_t cna, uint32_t count,
                    uint32_t *dwords)
{
    size_t words = ubt_route_words(node->port_count);
    memset(dwords, 0, count * words * sizeof *dwords);
    while (count && cna <= soft->highest_cna) {
        uint32_t first = cna % BLOCK_CNAS;
        uint32_t part = MIN(count, BLOCK_CNAS - first);
        const struct block *block = need_block(soft, cna / BLOCK_CNAS);
        for (uint32_t word = 0; block && word < words; word++)
            expand_word(block, node, word, first, first + part, dwords + word);
        cna += part;
        count -= part;
        dwords += part * words;
    }
}
