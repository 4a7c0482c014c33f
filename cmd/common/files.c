#include "common/files.h"

#include "common/terminal.h"

#include <sys/stat.h>

FILE *draft_begin(struct draft *draft)
{
    *draft = (struct draft){0};
    if (!(draft->file = open_memstream(&draft->bytes, &draft->size)))
        g_error("out of memory");
    return draft->file;
}

/* A device or a pipe must be written to, not replaced. */
static bool write_through(const struct draft *draft, const char *path)
{
    FILE *file = fopen(path, "we");
    bool written = file && fwrite(draft->bytes, 1, draft->size, file) == draft->size;
    if ((file && fclose(file) != 0) || !written) {
        complain("%s: %s", path, g_strerror(errno));
        return false;
    }
    return true;
}

static bool replace(const struct draft *draft, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return write_through(draft, path);
    g_autofree char *target = exists ? realpath(path, NULL) : NULL; /* a link stays a link */
    g_autoptr(GError) error = NULL;
    if (g_file_set_contents_full(target ? target : path, draft->bytes, (gssize)draft->size,
                                 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                 exists ? (int)(old.st_mode & 0777) : 0666, &error))
        return true;
    complain("%s: %s", path, error->message);
    return false;
}

bool draft_save(struct draft *draft, const char *path)
{
    bool whole = !ferror(draft->file);
    whole &= fclose(draft->file) == 0;
    if (!whole)
        complain("out of memory");
    bool saved = whole && path && replace(draft, path);
    free(draft->bytes);
    return saved;
}
