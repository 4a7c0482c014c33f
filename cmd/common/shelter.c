#include "common/shelter.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t parent, child;

static void pass_on(int number)
{
    kill(child, number);
}

static _Noreturn void end_with_child(void)
{
    struct sigaction action = {.sa_handler = pass_on};
    int status = 0;
    /* So that whoever looks for the program by its name finds the rank itself. */
    prctl(PR_SET_NAME, "rank-parent");
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGUSR1, &action, NULL);
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (WIFSIGNALED(status)) {
        signal(WTERMSIG(status), SIG_DFL);
        raise(WTERMSIG(status));
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
}

void take_shelter(void)
{
    /* Slurm's PMI has a descriptor too, but not the second variable. */
    if (!getenv("PMI_FD") || !getenv("MPI_LOCALNRANKS"))
        return;
    pid_t own = getpid();
    fflush(NULL);
    child = fork();
    if (child > 0)
        end_with_child();
    if (child < 0)
        return;
    parent = own;
    setsid();
    /* A rank that was stopped must wake up to find its parent gone. */
    prctl(PR_SET_PDEATHSIG, SIGCONT);
}

bool is_shelter_gone(void)
{
    return parent && getppid() != parent;
}
