// Runs each test in a process of its own, so that a crash or a leak is put down to the right one.

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

#define TIMEOUT_SECONDS 120

typedef struct {
    const char *name;
    void (*run)(void);
} Test;

static Test tests[100];
static size_t test_count;

void register_test(const char *name, void (*run)(void)) {
    CHECK(test_count < COUNT_OF(tests));
    tests[test_count] = (Test){name, run};
    test_count++;
}

static bool passes(Test test) {
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(TIMEOUT_SECONDS);
        test.run();
        exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status == 0;
}

int main(void) {
    size_t passed = 0;
    for (size_t index = 0; index < test_count; index++) {
        if (passes(tests[index])) {
            passed++;
        } else {
            fprintf(stderr, "FAILED: %s\n", tests[index].name);
        }
    }
    printf("%zu of %zu tests have passed\n", passed, test_count);
    return passed > 0 && passed == test_count ? 0 : 1;
}
