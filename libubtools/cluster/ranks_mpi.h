/* What the MPI module provides: messages between ranks. */
#ifndef UBTOOLS_CLUSTER_RANKS_MPI_H
#define UBTOOLS_CLUSTER_RANKS_MPI_H

#include <ubtools/error.h>

#include "base/buffer.h"

struct mpi;

struct mpi_place {
    uint32_t rank, count;
    char library[64]; /* "Open MPI" */
};

struct mpi_ops {
    struct mpi *(*start)(struct mpi_place *place, struct ubt_error *error);
    /* Takes over the message's memory. One that cannot be sent is dropped. */
    void (*send)(struct mpi *mpi, uint32_t to, struct buffer *message);
    /* Moves all messages along, and hands over one that has come whole, if there is any. */
    bool (*receive)(struct mpi *mpi, uint32_t *from, struct buffer *message);
    /* Whether a message is partly sent or received, and so needs more calls to receive(). */
    bool (*is_busy)(const struct mpi *mpi);
    /* Has the launcher end all ranks. */
    void (*abort)(int status);
    /* On the thread that started it. It waits for the other ranks. */
    void (*finish)(struct mpi *mpi);
};

__attribute__((visibility("default"))) extern const struct mpi_ops ubt_mpi_ops;

#endif
