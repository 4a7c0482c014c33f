/* mount: those files, through FUSE. */
#include "soft-ub/soft-ub.h"
#include "soft-ub/sysfs.h"

#ifdef HAVE_FUSE
#define FUSE_USE_VERSION 31
#include <fuse.h>
#include <unistd.h>

enum { PAGE = 4096, FRESH_US = 1000000 };

static struct sysfs *state(void)
{
    return fuse_get_context()->private_data;
}

static int look_up(const char *path, struct file *file)
{
    int status = refresh(state(), FRESH_US);
    *file = find_file(state(), path);
    return status ? status : file->mode ? 0 : -ENOENT;
}

static void *on_init(struct fuse_conn_info *connection G_GNUC_UNUSED, struct fuse_config *config)
{
    config->direct_io = true;
    config->attr_timeout = config->entry_timeout = 0.1;
    return state();
}

static int on_getattr(const char *path, struct stat *status,
                      struct fuse_file_info *info G_GNUC_UNUSED)
{
    struct file file;
    int result = look_up(path, &file);
    *status = (struct stat){.st_mode = file.mode,
                            .st_nlink = 1,
                            .st_uid = getuid(),
                            .st_gid = getgid(),
                            .st_size = is_config(&file) ? (off_t)UBT_CONFIG_END
                                       : file.attribute ? PAGE
                                                        : 0};
    return result;
}

/* Every tool starts by listing the devices, and must not find the fabric as it was before a fault.
 */
static int on_opendir(const char *path, struct fuse_file_info *info G_GNUC_UNUSED)
{
    return refresh(state(), g_str_has_suffix(path, "/devices") ? 0 : FRESH_US);
}

static int on_readdir(const char *path, void *buffer, fuse_fill_dir_t fill,
                      off_t offset G_GNUC_UNUSED, struct fuse_file_info *info G_GNUC_UNUSED,
                      enum fuse_readdir_flags flags G_GNUC_UNUSED)
{
    if (!S_ISDIR(find_file(state(), path).mode))
        return -ENOENT;
    g_autoptr(GPtrArray) names = list_files(state(), path);
    fill(buffer, ".", NULL, 0, 0);
    fill(buffer, "..", NULL, 0, 0);
    for (unsigned i = 0; i < names->len; i++)
        fill(buffer, names->pdata[i], NULL, 0, 0);
    return 0;
}

static int on_open(const char *path, struct fuse_file_info *info)
{
    struct file file;
    int status = look_up(path, &file);
    int access = info->flags & O_ACCMODE;
    return status ? status
           : (access != O_WRONLY && !(file.mode & S_IRUSR)) ||
                   (access != O_RDONLY && !(file.mode & S_IWUSR))
               ? -EACCES
               : 0;
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
                   struct fuse_file_info *info G_GNUC_UNUSED)
{
    struct file file;
    g_autoptr(GString) text = g_string_new(NULL);
    int status = look_up(path, &file);
    if (status == 0 && is_config(&file))
        return read_config(state(), file.node, (uint8_t *)bytes, size, (uint64_t)offset);
    if (status || (status = read_text(state(), &file, text)) || (size_t)offset >= text->len)
        return status;
    size = MIN(size, text->len - (size_t)offset);
    memcpy(bytes, text->str + offset, size);
    return (int)size;
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
                    struct fuse_file_info *info G_GNUC_UNUSED)
{
    struct file file;
    int status = look_up(path, &file);
    size = MIN(size, PAGE);
    g_autofree char *text = g_strndup(bytes, size);
    if (status == 0 && is_config(&file))
        write_config(state(), file.node, (const uint8_t *)bytes, size, (uint64_t)offset);
    else if (status == 0)
        status = write_text(state(), &file, g_strstrip(text));
    return status ? status : (int)size;
}

static int serve(struct sysfs *sysfs, const char *folder)
{
    static const struct fuse_operations operations = {.init = on_init,
                                                      .getattr = on_getattr,
                                                      .opendir = on_opendir,
                                                      .readdir = on_readdir,
                                                      .open = on_open,
                                                      .read = on_read,
                                                      .write = on_write};
    struct fuse_args arguments = FUSE_ARGS_INIT(0, NULL);
    fuse_opt_add_arg(&arguments, "soft-ub");
    struct fuse *fuse = fuse_new(&arguments, &operations, sizeof operations, sysfs);
    fuse_opt_free_args(&arguments);
    bool mounted = fuse && fuse_set_signal_handlers(fuse_get_session(fuse)) == 0 &&
                   fuse_mount(fuse, folder) == 0;
    if (mounted) {
        complain("the fabric is served; try 'ubtools -S hw:%s list'", folder);
        mounted = fuse_loop(fuse) >= 0;
        fuse_unmount(fuse);
    }
    if (fuse) {
        fuse_remove_signal_handlers(fuse_get_session(fuse));
        fuse_destroy(fuse);
    }
    return mounted ? EXIT_FINE : EXIT_TROUBLE;
}
#else
static int serve(struct sysfs *sysfs G_GNUC_UNUSED, const char *folder G_GNUC_UNUSED)
{
    complain("this soft-ub was built without libfuse3");
    return EXIT_TROUBLE;
}
#endif

int run_mount(void *data, int argc, char **argv)
{
    struct context *context = data;
    struct sysfs sysfs = {0};
    const char *node = NULL;
    const struct cli_option options[] = {
        {"cluster", 0, "NODE",
         "show only this node, with boundary ports, as a host in a cluster would", .text = &node},
        {"blank-neighbours", 0, NULL,
         "with --cluster, let those ports' registers not say who is beyond them",
         .flag = &sysfs.blank_neighbours},
        {0},
    };
    if (!parse(context, options,
               "It stays in the foreground, and unmounts on Ctrl-C. DIR/names.csv is a name "
               "map.\n\nExample:\n  mkdir host; soft-ub mount host &\n  ubctl -S hw:host --names "
               "host/names.csv list\n",
               argc, argv))
        return context->operands.status;
    if (sysfs.blank_neighbours && !node)
        return cli_misuse("soft-ub mount", "--blank-neighbours needs --cluster");
    sysfs.cluster = node;
    if (!(sysfs.source = connect_to_daemon(context, node)))
        return EXIT_TROUBLE;
    int status = EXIT_TROUBLE;
    if (refresh(&sysfs, 0) < 0)
        complain("the node at which the mount attaches does not answer");
    else
        status = serve(&sysfs, context->operands.values[0]);
    free_sysfs(&sysfs);
    return status;
}
