/* The shapes. Each numbers a node's ports in the order in which it lays their links. */
#include <ubtools/parse.h>

#include "base/util.h"
#include "fabric/layers.h"
#include "fabric/plan.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_PARAMETERS = 16, LARGEST_PARAMETER = 1 << 20, OPTIONAL = '?' };

/* Neighbours along one dimension: all of them, or in a torus the next and the one before. */
static void link_dimension(struct plan *plan, size_t first, size_t count, size_t stride,
                           size_t size, bool torus)
{
    for (size_t node = 0; node < count && !plan->failed; node++) {
        size_t place = node / stride % size;
        for (size_t other = place + 1; other < size && (!torus || other == place + 1); other++)
            plan_link(plan, first + node, first + node + (other - place) * stride);
        if (torus && place == size - 1 && size > 2)
            plan_link(plan, first + node, first + node - place * stride);
    }
}

static void plan_grid(struct plan *plan, const size_t *sizes, bool torus)
{
    double nodes = 1;
    double degree = 0;
    for (size_t i = 0; i < MOST_PARAMETERS && sizes[i]; i++) {
        nodes *= (double)sizes[i];
        degree += (double)(torus ? MIN(sizes[i] - 1, 2) : sizes[i] - 1);
    }
    if (!plan_allows(plan, nodes, nodes * degree / 2))
        return;
    plan_nodes(plan, "npu", (size_t)nodes, CLASS_NPU);
    for (size_t i = 0, stride = 1; i < MOST_PARAMETERS && sizes[i]; stride *= sizes[i++])
        link_dimension(plan, 0, (size_t)nodes, stride, sizes[i], torus);
    plan->fabric->full_mesh = !torus;
}

static void plan_mesh(struct plan *plan, const size_t *sizes)
{
    plan_grid(plan, sizes, false);
}

static void plan_torus(struct plan *plan, const size_t *sizes)
{
    plan_grid(plan, sizes, true);
}

static void link_all(struct plan *plan, size_t first_a, size_t a_count, size_t first_b,
                     size_t b_count, size_t links)
{
    for (size_t i = 0; i < a_count * b_count * links && !plan->failed; i++)
        plan_link(plan, first_a + i / links / b_count, first_b + i / links % b_count);
}

static void plan_clos(struct plan *plan, const size_t *p)
{
    size_t leaves = p[0], spines = p[1], hosts = p[2], links = p[3] ? p[3] : 1;
    if (!plan_allows(plan, (double)(leaves * (hosts + 1) + spines),
                     (double)(leaves * (hosts + spines * links))))
        return;
    plan_nodes(plan, "host", leaves * hosts, CLASS_HOST);
    size_t leaf = plan_nodes(plan, "leaf", leaves, CLASS_SWITCH);
    size_t spine = plan_nodes(plan, "spine", spines, CLASS_SWITCH);
    for (size_t i = 0; i < leaves * hosts; i++)
        plan_link(plan, i, leaf + i / hosts);
    link_all(plan, leaf, leaves, spine, spines, links);
}

static void plan_rail(struct plan *plan, const size_t *p)
{
    size_t servers = p[0], gpus = p[1], per_leaf = p[2], spines = p[3], planes = p[4] ? p[4] : 1;
    size_t links = p[5] ? p[5] : howmany(MIN(per_leaf, servers), spines); /* no oversubscription */
    size_t rail_leaves = howmany(servers, per_leaf);
    size_t leaves = gpus * rail_leaves;
    if (!plan_allows(plan, (double)(servers * gpus) + (double)planes * (double)(leaves + spines),
                     (double)planes *
                         ((double)(servers * gpus) + (double)leaves * (double)(spines * links))))
        return;
    plan_nodes(plan, "gpu", servers * gpus, CLASS_NPU);
    size_t leaf = plan_nodes(plan, "leaf", planes * leaves, CLASS_SWITCH);
    size_t spine = plan_nodes(plan, "spine", planes * spines, CLASS_SWITCH);
    for (size_t plane = 0; plane < planes; plane++, leaf += leaves, spine += spines) {
        for (size_t i = 0; i < servers * gpus; i++)
            plan_link(plan, i, leaf + i % gpus * rail_leaves + i / gpus / per_leaf);
        link_all(plan, leaf, leaves, spine, spines, links);
    }
}

/*
 * Links each GPU to a switch of each level, where a block of n * span GPUs has `span` switches.
 * ZCube also links each level's switches to the next.
 */
static void plan_cube(struct plan *plan, size_t n, size_t levels, bool joins_levels)
{
    double size = pow((double)n, (double)levels);
    double links_per_gpu = joins_levels ? 2 * (double)levels - 1 : (double)levels;
    if (!plan_allows(plan, size + (double)levels * size / (double)n, links_per_gpu * size))
        return;
    size_t gpus = (size_t)size;
    size_t per_level = gpus / n;
    plan_nodes(plan, "gpu", gpus, CLASS_NPU);
    size_t first = plan_nodes(plan, "switch", levels * per_level, CLASS_SWITCH);
    for (size_t level = 0, span = 1; level < levels; level++, span *= n)
        for (size_t gpu = 0; gpu < gpus; gpu++)
            plan_link(plan, gpu, first + level * per_level + gpu / (span * n) * span + gpu % span);
    for (size_t level = 1, span = n; joins_levels && level < levels; level++, span *= n)
        for (size_t i = 0; i < gpus; i++)
            plan_link(plan, first + (level - 1) * per_level + i / n,
                      first + level * per_level + i / n / span * span + i % span);
}

static void plan_zcube(struct plan *plan, const size_t *p)
{
    plan_cube(plan, p[0], p[1], true);
}

/*
 * A mesh in which a switch stands for the links of each row. It cannot be routed in dimension
 * order: packets to and from its switches would close credit loops.
 */
static void plan_bcube(struct plan *plan, const size_t *p)
{
    plan_cube(plan, p[0], p[1], false);
}

/*
 * Switches of k ports, half of them down. With fewer than k pods a core switch has several links
 * to each, so that fewer are needed.
 */
static void plan_fat_tree(struct plan *plan, const size_t *p)
{
    size_t k = p[0], pods = p[1] ? p[1] : k;
    if (k % 2 || pods > k) {
        plan->failed = ubt_fail(plan->error, UBT_ERR_INVALID,
                                "a fat tree needs an even k, and has at most k pods");
        return;
    }
    size_t half = k / 2;
    size_t leaves = pods * half;
    size_t core_links = MIN(k / pods, half);
    size_t cores_per_spine = howmany(half, core_links);
    if (!plan_allows(plan, (double)(leaves * (half + 2) + half * cores_per_spine),
                     3 * (double)(leaves * half)))
        return;
    plan_nodes(plan, "host", leaves * half, CLASS_HOST);
    size_t leaf = plan_nodes(plan, "leaf", leaves, CLASS_SWITCH);
    size_t spine = plan_nodes(plan, "spine", leaves, CLASS_SWITCH);
    size_t core = plan_nodes(plan, "core", half * cores_per_spine, CLASS_SWITCH);
    for (size_t i = 0; i < leaves * half; i++)
        plan_link(plan, i, leaf + i / half);
    for (size_t pod = 0; pod < pods; pod++)
        link_all(plan, leaf + pod * half, half, spine + pod * half, half, 1);
    for (size_t i = 0; i < leaves; i++)
        for (size_t uplink = 0; uplink < half; uplink++)
            plan_link(plan, spine + i, core + i % half * cores_per_spine + uplink / core_links);
}

static void plan_atlas_shape(struct plan *plan, const size_t *p)
{
    (void)p;
    plan_atlas_950(plan);
}

static void plan_dragonfly(struct plan *plan, const size_t *p)
{
    size_t groups = p[0], switches = p[1], hosts = p[2];
    double all = (double)(groups * switches);
    if (!plan_allows(plan, all * (double)(hosts + 1),
                     all * ((double)hosts + (double)(switches - 1) / 2) +
                         (double)(groups * (groups - 1)) / 2))
        return;
    plan_nodes(plan, "host", groups * switches * hosts, CLASS_HOST);
    size_t first = plan_nodes(plan, "switch", groups * switches, CLASS_SWITCH);
    for (size_t i = 0; i < groups * switches * hosts; i++)
        plan_link(plan, i, first + i / hosts);
    link_dimension(plan, first, groups * switches, 1, switches, false);
    for (size_t a = 0; a < groups; a++)
        for (size_t b = a + 1; b < groups; b++)
            plan_link(plan, first + a * switches + (b - 1) % switches,
                      first + b * switches + a % switches);
}

enum {
    BOARD = 8,
    RACK_NPUS = 64,
    RACK_SWITCHES = 18,
    FIRST_NPU_SWITCH = 2,
    FIRST_OUTER_SWITCH = 10,
    OUTER_SWITCHES = 8,
    POD_SIDE = 4,
    POD_RACKS = 16,
    LINKS_BETWEEN_RACKS = 32,
    CORE_SWITCHES = 8,
};

/* Addresses go by rack, and within it by board. The few below the first rack's are the core's. */
static void address_racks(struct plan *plan, size_t first, size_t per_rack, size_t racks,
                          size_t slot)
{
    for (size_t i = 0; i < racks * per_rack && !plan->failed; i++)
        ubt_set_number(&plan->fabric->nodes[first + i]->values, UBT_CNA,
                       (int32_t)((i / per_rack + 1) << 7 | (slot + i % per_rack)));
}

static void plan_ubmesh(struct plan *plan, const size_t *p)
{
    size_t racks = p[0];
    size_t npus = racks * RACK_NPUS;
    plan_nodes(plan, "npu", npus, CLASS_NPU);
    size_t spare = plan_nodes(plan, "spare", racks, CLASS_NPU);
    size_t lrs = plan_nodes(plan, "lrs", racks * RACK_SWITCHES, CLASS_SWITCH);
    size_t hrs = plan_nodes(plan, "hrs", racks > POD_RACKS ? CORE_SWITCHES : 0, CLASS_SWITCH);
    address_racks(plan, 0, RACK_NPUS, racks, 0);
    address_racks(plan, spare, 1, racks, RACK_NPUS);
    address_racks(plan, lrs, RACK_SWITCHES, racks, RACK_NPUS + BOARD);

    link_dimension(plan, 0, npus, 1, BOARD, false);
    link_dimension(plan, 0, npus, BOARD, BOARD, false);
    /* Even boards use the even switches. The spare has one of each kind, so all reach it through
     * one. */
    for (size_t i = 0; i < 4 * npus; i++)
        plan_link(plan, i / 4,
                  lrs + i / 4 / RACK_NPUS * RACK_SWITCHES + FIRST_NPU_SWITCH + i / 4 / BOARD % 2 +
                      i % 4 * 2);
    for (size_t i = 0; i < 4 * racks; i++)
        plan_link(plan, spare + i / 4, lrs + i / 4 * RACK_SWITCHES + i % 4);
    link_dimension(plan, lrs, racks * RACK_SWITCHES, 1, RACK_SWITCHES, false);

    size_t outer = lrs + FIRST_OUTER_SWITCH;
    for (size_t a = 0; a < racks; a++)
        for (size_t b = a + 1; b < racks && b / POD_RACKS == a / POD_RACKS; b++)
            for (size_t i = 0; i < LINKS_BETWEEN_RACKS &&
                               (a / POD_SIDE == b / POD_SIDE || a % POD_SIDE == b % POD_SIDE);
                 i++)
                plan_link(plan, outer + a * RACK_SWITCHES + i % OUTER_SWITCHES,
                          outer + b * RACK_SWITCHES + i % OUTER_SWITCHES);
    for (size_t i = 0; racks > POD_RACKS && i < racks * CORE_SWITCHES && !plan->failed; i++) {
        plan_link(plan, outer + i / CORE_SWITCHES * RACK_SWITCHES + i % CORE_SWITCHES,
                  hrs + i % CORE_SWITCHES);
        ubt_set_number(&plan->fabric->nodes[hrs + i % CORE_SWITCHES]->values, UBT_CNA,
                       (int32_t)(i % CORE_SWITCHES + 1));
    }
}

struct shape {
    const char *name;
    void (*plan)(struct plan *plan, const size_t *parameters);
    const char *form;
    const char *keys[7]; /* none if it takes sizes; each optional one starts with OPTIONAL */
};

static const struct shape shapes[] = {
    {"mesh", plan_mesh, "AxB[x...]"},
    {"torus", plan_torus, "AxB[x...]"},
    {"clos",
     plan_clos,
     "leaves=L,spines=S,hosts=H[,links=K]",
     {"leaves", "spines", "hosts", "?links"}},
    {"rail",
     plan_rail,
     "servers=N,gpus=G,per-leaf=H,spines=S[,planes=P][,links=K]",
     {"servers", "gpus", "per-leaf", "spines", "?planes", "?links"}},
    {"zcube", plan_zcube, "n=N,levels=K", {"n", "levels"}},
    {"bcube", plan_bcube, "n=N,levels=K", {"n", "levels"}},
    {"fattree", plan_fat_tree, "k=K[,pods=P]", {"k", "?pods"}},
    {"dragonfly", plan_dragonfly, "groups=G,switches=A,hosts=H", {"groups", "switches", "hosts"}},
    {"ubmesh", plan_ubmesh, "rack, ubmesh:pod or ubmesh:superpod"},
    {"atlas", plan_atlas_shape, "950"},
};

static bool read_count(const char *text, size_t *count)
{
    uint64_t number = UINT64_MAX;
    if (!*text || text[strspn(text, "0123456789")] || *count)
        return false;
    /* Anything larger is past the limits just the same, and this keeps products from overflowing.
     */
    *count = ubt_parse_number(text, &number) ? MIN(number, LARGEST_PARAMETER) : LARGEST_PARAMETER;
    return *count;
}

static bool read_parameters(const struct shape *shape, char *text, size_t *parameters)
{
    static const struct ubt_value_name racks[] = {{1, "rack"}, {16, "pod"}, {128, "superpod"}, {0}};
    unsigned count;
    if (shape->plan == plan_ubmesh)
        return ubt_value_named(racks, text, &count) && (parameters[0] = count);
    if (shape->plan == plan_atlas_shape)
        return strcmp(text, "950") == 0;
    for (size_t i = 0; text; i++) {
        char *value = strsep(&text, shape->keys[0] ? "," : "xX");
        const char *key = shape->keys[0] ? strsep(&value, "=") : NULL;
        if (key)
            for (i = 0;
                 shape->keys[i] && strcasecmp(key + strspn(key, " "),
                                              shape->keys[i] + (shape->keys[i][0] == OPTIONAL));)
                i++;
        if (i == MOST_PARAMETERS || (key && !shape->keys[i]) || !value ||
            !read_count(value, &parameters[i]))
            return false;
    }
    for (size_t i = 0; shape->keys[i]; i++)
        if (!parameters[i] && shape->keys[i][0] != OPTIONAL)
            return false;
    return true;
}

bool plan_shape(struct plan *plan, const char *specification)
{
    size_t length = strcspn(specification, ":");
    const char *rest = specification + length + (specification[length] == ':');
    if (length == strlen("layers") && strncasecmp(specification, "layers", length) == 0) {
        plan_layers(plan, rest);
        return true;
    }
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        if (strlen(shape->name) != length || strncasecmp(shape->name, specification, length) != 0)
            continue;
        size_t parameters[MOST_PARAMETERS] = {0};
        char *text = strdup(rest);
        if (text && read_parameters(shape, text, parameters))
            shape->plan(plan, parameters);
        else
            plan->failed = ubt_fail(plan->error, UBT_ERR_INVALID, "'%s': expected %s:%s%s",
                                    specification, shape->name, shape->form,
                                    strpbrk(shape->form, "=[") ? ", with numbers from 1 up" : "");
        free(text);
        return true;
    }
    return false;
}
