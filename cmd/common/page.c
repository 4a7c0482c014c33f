#include "common/page.h"

#include "common/terminal.h"

#include <stdint.h>

enum { SHA256_SIZE = 32 };

void print_markup(FILE *file, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    fputs(markup, file);
}

/* The browser then runs our script alone, and fetches nothing, whatever the page's texts hold. */
static void write_policy(FILE *file, const char *script)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    uint8_t digest[SHA256_SIZE];
    size_t size = sizeof digest;
    g_checksum_update(checksum, (const uint8_t *)script, -1);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    fprintf(file,
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
            "style-src 'unsafe-inline'; script-src 'sha256-%s'\">\n",
            hash);
}

void page_begin(FILE *file, const struct page *page)
{
    g_autofree char *title = printable(page->title);
    g_autofree char *heading = printable(page->heading);
    fputs("<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n", file);
    write_policy(file, page->script);
    print_markup(file, "<meta name=viewport content='width=device-width'><title>%s</title>\n",
                 title);
    fprintf(file, "<style>%s%s</style>\n", page_css, page->style);
    print_markup(file, "<h1>%s</h1>\n", heading);
}

void page_end(FILE *file, const struct page *page)
{
    fprintf(file, "<script>%s</script></html>\n", page->script);
}
