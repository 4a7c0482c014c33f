/*
 * Messages between ranks, over whichever MPI this was built with. MPI's collectives are of no use
 * here: they spin while they wait, have no deadline, and cannot say who is missing.
 */
#include "cluster/ranks_mpi.h"

#include <limits.h>
#include <mpi.h>
#include <stdio.h>

enum { TAG = 0 };

struct transfer {
    struct transfer *next;
    MPI_Request request;
    struct buffer message;
    uint32_t peer;
};

struct mpi {
    struct transfer *sending, *receiving;
};

/* The text goes on with a version, and with pages of build options. */
static void name_library(char *name, size_t size)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(text, &length);
    const char *version = strcasestr(text, " v");
    size_t end = version ? (size_t)(version - text) : strcspn(text, ",\n");
    snprintf(name, size, "%.*s", (int)end, text);
}

static struct mpi *start(struct mpi_place *place, struct ubt_error *error)
{
    int threads, rank, count;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threads) != MPI_SUCCESS ||
        threads < MPI_THREAD_SERIALIZED) {
        ubt_fail(error, UBT_ERR_UNSUPPORTED, "MPI does not start, or cannot be used with threads");
        return NULL;
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    place->rank = (uint32_t)rank;
    place->count = (uint32_t)count;
    name_library(place->library, sizeof place->library);
    struct mpi *mpi = calloc(1, sizeof *mpi);
    if (!mpi)
        ubt_fail_memory(error);
    return mpi;
}

static void free_transfer(struct transfer *transfer)
{
    if (transfer)
        free(transfer->message.data);
    free(transfer);
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): take_finished() completes the requests */
static void send_message(struct mpi *mpi, uint32_t to, struct buffer *message)
{
    struct transfer *transfer = calloc(1, sizeof *transfer);
    if (!transfer || message->failed || message->size > INT_MAX ||
        MPI_Isend(message->data, (int)message->size, MPI_BYTE, (int)to, TAG, MPI_COMM_WORLD,
                  &transfer->request) != MPI_SUCCESS) {
        free(message->data);
        free(transfer);
    } else {
        transfer->message = *message;
        transfer->next = mpi->sending;
        mpi->sending = transfer;
    }
    *message = (struct buffer){0};
}

/* A long message comes in parts, and its sender may hang between them. */
static bool begin_receiving(struct mpi *mpi)
{
    MPI_Status status;
    int found = 0, size = 0;
    if (MPI_Iprobe(MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, &found, &status) != MPI_SUCCESS || !found)
        return false;
    MPI_Get_count(&status, MPI_BYTE, &size);
    struct transfer *transfer = calloc(1, sizeof *transfer);
    if (!transfer || !(transfer->message.data = malloc((size_t)size + 1)) ||
        MPI_Irecv(transfer->message.data, size, MPI_BYTE, status.MPI_SOURCE, TAG, MPI_COMM_WORLD,
                  &transfer->request) != MPI_SUCCESS) {
        free_transfer(transfer);
        return false;
    }
    transfer->message.size = transfer->message.room = (size_t)size;
    transfer->peer = (uint32_t)status.MPI_SOURCE;
    transfer->next = mpi->receiving;
    mpi->receiving = transfer;
    return true;
}

/* Takes the next finished transfer out of a list, and leaves `*link` where the search goes on. */
static struct transfer *take_finished(struct transfer ***link)
{
    for (; **link; *link = &(**link)->next) {
        struct transfer *transfer = **link;
        int done = 0;
        bool failed = MPI_Test(&transfer->request, &done, MPI_STATUS_IGNORE) != MPI_SUCCESS;
        if (done || failed) {
            transfer->message.size = failed ? 0 : transfer->message.size;
            **link = transfer->next;
            return transfer;
        }
    }
    return NULL;
}

static bool receive_message(struct mpi *mpi, uint32_t *from, struct buffer *message)
{
    /* A probe that finds nothing may itself fetch a message, which only the next one sees. */
    if (!begin_receiving(mpi))
        begin_receiving(mpi);
    struct transfer **link = &mpi->receiving;
    struct transfer *transfer = take_finished(&link);
    if (transfer) {
        *from = transfer->peer;
        *message = transfer->message;
        free(transfer);
        return true;
    }
    link = &mpi->sending;
    while ((transfer = take_finished(&link)))
        free_transfer(transfer);
    return false;
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static bool is_busy(const struct mpi *mpi)
{
    return mpi->sending || mpi->receiving;
}

static void abort_all(int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

static void finish(struct mpi *mpi)
{
    MPI_Finalize();
    free(mpi);
}

const struct mpi_ops ubt_mpi_ops = {.start = start,
                                    .send = send_message,
                                    .receive = receive_message,
                                    .is_busy = is_busy,
                                    .abort = abort_all,
                                    .finish = finish};
