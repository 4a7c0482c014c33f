/* A report as one HTML file that loads nothing. output.h writes what stands between its ends. */
#ifndef UBTOOLS_CMD_PAGE_H
#define UBTOOLS_CMD_PAGE_H

#include <stdio.h>

/* The build makes a C string of each .css and .js under cmd/: page.css is page_css. */
extern const char page_css[];

struct page {
    const char *title, *heading; /* any text */
    const char *style;           /* follows page.css */
    const char *script;          /* the only one that a browser will run */
};

void page_begin(FILE *file, const struct page *page);
void page_end(FILE *file, const struct page *page);

/* Prints markup, in which the arguments stay text whatever they hold. They must be printable(). */
void print_markup(FILE *file, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
