/* Input: the JSON of a cluster test, as health takes it into an acceptance. */
#include "support/fuzz.h"

#include <ubtools/acceptance.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ubt_cluster_test *test = ubt_read_cluster_test(put_file("test.json", data, size), NULL);
    /* A test without results must never count as a complete one. */
    if (test && !test->results && !test->why_incomplete)
        abort();
    ubt_cluster_test_free(test);
    return 0;
}
