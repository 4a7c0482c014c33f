#include "common/matrix.h"

#include "base/util.h"
#include "common/screen.h"

enum {
    MOST_IN_FIGURES = 10, /* hosts */
    FIGURE_WIDTH = 11,
    NARROW_WIDTH = 9, /* enough for a time */
    MOST_CELLS = 128, /* in a row */
    LEAST_CELLS = 16,
    LEVELS = 10,
    RULER_STEP = 8,
};

struct matrix {
    const struct ubt_cluster *cluster;
    enum matrix_unit unit;
    size_t hosts;
    size_t block; /* hosts in one row or column */
    size_t rows;
    int name_width, cell_width;
    bool has_figures;
    double best, worst; /* of the values; NAN until there is one */
    struct matrix_cell cells[MOST_CELLS][MOST_CELLS];
};

enum pair_state state_of_symptoms(unsigned symptoms)
{
    if (symptoms & UBT_SYMPTOM_FAILURE)
        return PAIR_FAILED;
    if (symptoms & UBT_SYMPTOM_LOSS)
        return PAIR_LOSSY;
    return symptoms ? PAIR_POOR : PAIR_FINE;
}

static char *name_of(const struct matrix *matrix, size_t host)
{
    return printable(ubt_cluster_host_name(matrix->cluster, (uint32_t)host));
}

static int digits_of(size_t number)
{
    return snprintf(NULL, 0, "%zu", number);
}

static void lay_out(struct matrix *matrix)
{
    int columns = terminal_columns(stdout);
    int hosts = (int)matrix->hosts;
    matrix->cell_width = MAX(matrix->name_width + 2, FIGURE_WIDTH);
    if (columns && matrix->name_width + hosts * matrix->cell_width >= columns &&
        matrix->unit == MATRIX_NS)
        matrix->cell_width = MAX(matrix->name_width + 1, NARROW_WIDTH);
    matrix->has_figures = hosts <= MOST_IN_FIGURES &&
                          (!columns || matrix->name_width + hosts * matrix->cell_width < columns);
    /* A heat map's row is the host's name, the cells, and the host's number. */
    int room = columns ? columns - matrix->name_width - digits_of(matrix->hosts) - 3 : MOST_CELLS;
    size_t cells = (size_t)CLAMP(room, LEAST_CELLS, MOST_CELLS);
    /* Switches tend to have a power of two of hosts, which then fill whole blocks. */
    for (matrix->block = 1; howmany(matrix->hosts, matrix->block) > cells;)
        matrix->block *= 2;
    matrix->rows = howmany(matrix->hosts, matrix->block);
    if (!matrix->has_figures)
        matrix->cell_width = 2 * matrix->rows <= cells ? 2 : 1;
}

struct matrix *matrix_new(const struct ubt_cluster *cluster, enum matrix_unit unit)
{
    struct matrix *matrix = g_new0(struct matrix, 1);
    matrix->cluster = cluster;
    matrix->unit = unit;
    matrix->hosts = ubt_cluster_host_count(cluster);
    matrix->best = matrix->worst = NAN;
    for (size_t host = 0; host < matrix->hosts; host++) {
        g_autofree char *name = name_of(matrix, host);
        matrix->name_width = MAX(matrix->name_width, (int)display_width(name));
    }
    lay_out(matrix);
    return matrix;
}

/* These two pass over a NAN. */
static double worse_of(const struct matrix *matrix, double a, double b)
{
    return matrix->unit == MATRIX_NS ? fmax(a, b) : fmin(a, b);
}

static double better_of(const struct matrix *matrix, double a, double b)
{
    return matrix->unit == MATRIX_NS ? fmin(a, b) : fmax(a, b);
}

void matrix_add(struct matrix *matrix, struct ubt_pair pair, struct matrix_cell cell)
{
    struct matrix_cell *kept =
        &matrix->cells[pair.from / matrix->block][pair.target / matrix->block];
    /* A pair that is marked has no level, and must not press the others' into one. */
    if (cell.state == PAIR_FINE && cell.value > 0) {
        matrix->best = better_of(matrix, matrix->best, cell.value);
        matrix->worst = worse_of(matrix, matrix->worst, cell.value);
    }
    if (cell.state > kept->state)
        *kept = cell;
    else if (cell.state == kept->state)
        kept->value = worse_of(matrix, kept->value, cell.value);
}

static void add_value(struct ubt_text *text, const struct matrix *matrix, double value)
{
    if (matrix->unit == MATRIX_NS)
        ubt_text_duration(text, llround(value));
    else
        ubt_text_rate(text, value);
}

static void print_figure(const struct output *out, const struct matrix *matrix, size_t row,
                         size_t column)
{
    const struct matrix_cell *cell = &matrix->cells[row][column];
    char figure[32];
    struct ubt_text text = UBT_TEXT(figure);
    if (cell->state == PAIR_UNTESTED)
        ubt_text_add(&text, row == column ? "-" : "?");
    else if (cell->state >= PAIR_LOSSY && cell->loss_percent > 0)
        ubt_text_printf(&text, "%.*f%%%s", cell->loss_percent < 9.95, cell->loss_percent,
                        matrix->cell_width < FIGURE_WIDTH ? "" : " lost");
    else if (cell->state == PAIR_FAILED || isnan(cell->value))
        ubt_text_add(&text, "failed");
    else {
        ubt_text_add(&text, cell->state == PAIR_FINE ? "" : "!");
        add_value(&text, matrix, cell->value);
    }
    bool is_tinted = out->colour && cell->state > PAIR_FINE;
    fprintf(out->file, "%s%*s%s", is_tinted ? tint_code(TINT_BAD) : "", matrix->cell_width, figure,
            is_tinted ? tint_code(TINT_NONE) : "");
}

static void print_name(const struct output *out, const struct matrix *matrix, size_t host)
{
    g_autofree char *name = name_of(matrix, host);
    fprintf(out->file, "%s%*s", name, matrix->name_width + 1 - (int)display_width(name), "");
}

static void print_figures(const struct output *out, const struct matrix *matrix)
{
    fprintf(out->file, "%*s", matrix->name_width + 1, "");
    for (size_t column = 0; column < matrix->hosts; column++) {
        g_autofree char *name = name_of(matrix, column);
        fprintf(out->file, "%*s%s", matrix->cell_width - (int)display_width(name), "", name);
    }
    fputc('\n', out->file);
    for (size_t row = 0; row < matrix->hosts; row++) {
        print_name(out, matrix, row);
        for (size_t column = 0; column < matrix->hosts; column++)
            print_figure(out, matrix, row, column);
        fputc('\n', out->file);
    }
}

/* The scale spans a factor of two at least, so that hosts that are alike look alike. */
static double end_of_scale(const struct matrix *matrix)
{
    double twice_as_bad = matrix->unit == MATRIX_NS ? 2 * matrix->best : matrix->best / 2;
    return worse_of(matrix, matrix->worst, twice_as_bad);
}

static int level_of(const struct matrix *matrix, double value)
{
    if (!(value > 0))
        return LEVELS - 1;
    double share = log(value / matrix->best) / log(end_of_scale(matrix) / matrix->best);
    return CLAMP((int)(share * LEVELS), 0, LEVELS - 1);
}

/* From blue to yellow, which the colour-blind can tell apart too. Red is for faults alone. */
static void print_level(const struct output *out, int level, int width)
{
    static const int colours[LEVELS] = {18, 25, 31, 37, 36, 71, 107, 143, 185, 227};
    if (out->colour)
        fprintf(out->file, "\033[48;5;%d;38;5;%dm", colours[level], colours[level ? level - 1 : 1]);
    fprintf(out->file, "%*d", width, level);
}

static void print_mark(const struct output *out, enum pair_state state, int width)
{
    static const char marks[] = {
        [PAIR_UNTESTED] = '.', [PAIR_POOR] = '!', [PAIR_LOSSY] = 'x', [PAIR_FAILED] = 'X'};
    if (out->colour)
        fputs(state == PAIR_UNTESTED ? tint_code(TINT_NONE) : "\033[48;5;160;38;5;231m", out->file);
    fprintf(out->file, "%*c", width, marks[state]);
}

static void reset_colour(const struct output *out)
{
    fputs(out->colour ? tint_code(TINT_NONE) : "", out->file);
}

static void print_value(const struct output *out, const struct matrix *matrix, double value)
{
    char words[32];
    struct ubt_text text = UBT_TEXT(words);
    add_value(&text, matrix, value);
    fputs(words, out->file);
}

static void print_legend(const struct output *out, const struct matrix *matrix)
{
    static const char *const meanings[] = {[PAIR_UNTESTED] = "not tested",
                                           [PAIR_POOR] = "slow, or resends much",
                                           [PAIR_LOSSY] = "loses some",
                                           [PAIR_FAILED] = "fails"};
    bool is_used[PAIR_FAILED + 1] = {false};
    for (size_t row = 0; row < matrix->rows; row++)
        for (size_t column = 0; column < matrix->rows; column++)
            is_used[matrix->cells[row][column].state] |= row != column || matrix->block > 1;
    if (!isnan(matrix->best)) {
        print_value(out, matrix, matrix->best);
        fputc(' ', out->file);
        for (int level = 0; level < LEVELS; level++)
            print_level(out, level, 1);
        reset_colour(out);
        fputc(' ', out->file);
        print_value(out, matrix, end_of_scale(matrix));
    }
    for (enum pair_state state = PAIR_UNTESTED; state <= PAIR_FAILED; state++) {
        if (state == PAIR_FINE || !is_used[state])
            continue;
        fputs("   ", out->file);
        print_mark(out, state, 1);
        reset_colour(out);
        fprintf(out->file, " %s", meanings[state]);
    }
    fputc('\n', out->file);
    if (matrix->block > 1)
        fprintf(out->file,
                "A cell is the worst of %zu by %zu hosts, and a row is named by its first.\n",
                matrix->block, matrix->block);
}

/* Columns are numbered, and each row ends with the number of its host. */
static void print_ruler(const struct output *out, const struct matrix *matrix)
{
    int gap = matrix->name_width + matrix->cell_width;
    for (size_t column = 0; column < matrix->rows; column += RULER_STEP) {
        fprintf(out->file, "%*s%zu", gap, "", column * matrix->block);
        gap = RULER_STEP * matrix->cell_width - digits_of(column * matrix->block);
    }
    fputc('\n', out->file);
}

static void print_heat_map(const struct output *out, const struct matrix *matrix)
{
    print_ruler(out, matrix);
    for (size_t row = 0; row < matrix->rows; row++) {
        print_name(out, matrix, row * matrix->block);
        for (size_t column = 0; column < matrix->rows; column++) {
            const struct matrix_cell *cell = &matrix->cells[row][column];
            if (cell->state == PAIR_FINE) {
                print_level(out, level_of(matrix, cell->value), matrix->cell_width);
            } else if (row == column && matrix->block == 1) {
                reset_colour(out);
                fprintf(out->file, "%*c", matrix->cell_width, '-');
            } else {
                print_mark(out, cell->state, matrix->cell_width);
            }
        }
        reset_colour(out);
        fprintf(out->file, "  %zu\n", row * matrix->block);
    }
    print_legend(out, matrix);
}

void output_matrix(struct output *out, const struct matrix *matrix, const char *title)
{
    output_remark(out, "%s", title);
    if (matrix->has_figures)
        print_figures(out, matrix);
    else
        print_heat_map(out, matrix);
}
