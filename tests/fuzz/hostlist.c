/* Input: a host list. Folding its names and expanding them again must give the same names. */
#include <ubtools/hostlist.h>

#include "support/fuzz.h"

static void check_folding(struct ubt_hostlist *list)
{
    struct ubt_hostlist again = {0};
    char *folded = ubt_fold_hostlist(list);
    if (!folded || ubt_expand_hostlist(folded, &again, NULL) < 0 || again.count != list->count)
        abort();
    for (size_t i = 0; i < again.count; i++)
        if (strcmp(again.names[i], list->names[i]) != 0)
            abort();
    ubt_hostlist_free(&again);
    free(folded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ubt_hostlist list = {0};
    char *text = strndup((const char *)data, size);
    if (text && ubt_expand_hostlist(text, &list, NULL) == 0)
        check_folding(&list);
    ubt_hostlist_free(&list);
    free(text);
    return 0;
}
