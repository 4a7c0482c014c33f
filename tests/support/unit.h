/* What every unit test includes. */
#ifndef UBTOOLS_TESTS_UNIT_H
#define UBTOOLS_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/random.h"
#include "base/util.h"

#define TEST(name) static void name(void **state __attribute__((unused)))

/* As assert_true, in a form from which static analysers see that the test stops. */
#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fail_msg("%s", #condition);                                                            \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#endif
