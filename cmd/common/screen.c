#include "common/screen.h"

#include <ubtools/ranks.h>

#include <fcntl.h>
#include <glib.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    USUAL_COLUMNS = 80,
    MOST_GENERATIONS = 4, /* a launcher's proxy, and a wrapper script or two */
};

static int columns_of(int fd)
{
    struct winsize size = {0};
    if (!isatty(fd))
        return 0;
    ioctl(fd, TIOCGWINSZ, &size);
    return size.ws_col ? size.ws_col : USUAL_COLUMNS;
}

/* The process ID of the launcher among our ancestors, or 0. */
static long find_launcher(void)
{
    static const char *const names[] = {"mpirun", "mpiexec", "orterun", "prterun", "prte)"};
    long pid = getppid();
    for (int generation = 0; generation < MOST_GENERATIONS && pid > 1; generation++) {
        g_autofree char *path = g_strdup_printf("/proc/%ld/stat", pid);
        g_autofree char *line = NULL; /* "PID (NAME) STATE PARENT ..." */
        if (!g_file_get_contents(path, &line, NULL, NULL))
            return 0;
        const char *name = strchr(line, '('), *name_end = strrchr(line, ')');
        if (!name || !name_end || strlen(name_end) < strlen(") S 1"))
            return 0;
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            if (g_str_has_prefix(name + 1, names[i]))
                return pid;
        pid = strtol(name_end + strlen(") S "), NULL, 10);
    }
    return 0;
}

static int columns_of_launcher(long pid, int stream)
{
    g_autofree char *link = g_strdup_printf("/proc/%ld/fd/%d", pid, stream);
    g_autofree char *path = g_file_read_link(link, NULL);
    if (!path || !(g_str_has_prefix(path, "/dev/pts/") || g_str_has_prefix(path, "/dev/tty")))
        return 0;
    int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    int columns = columns_of(fd);
    close(fd);
    return columns;
}

int terminal_columns(FILE *file)
{
    int fd = fileno(file);
    if (!ubt_is_launched() || (fd != STDOUT_FILENO && fd != STDERR_FILENO))
        return columns_of(fd);
    /* Open MPI gives each rank a terminal for stdout, wherever its own output goes. */
    bool is_open_mpi = getenv("OMPI_COMM_WORLD_RANK");
    struct stat status;
    bool is_passed_on = fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
    if (is_open_mpi && fd == STDOUT_FILENO)
        is_passed_on = isatty(fd);
    if (!is_passed_on)
        return columns_of(fd);
    long launcher = find_launcher();
    return launcher ? columns_of_launcher(launcher, fd) : 0;
}
