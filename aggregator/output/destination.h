/* Where an export goes. It is written as a draft, which takes its place only once it is whole.
 * A process has one at a time. */
#ifndef GP_OUTPUT_DESTINATION_H
#define GP_OUTPUT_DESTINATION_H

#include "proto/array.h"

/* How each file in an exported folder begins. Only such files are ever replaced or removed. */
#define GP_DESTINATION_SIGNATURE "{\n  \"gpuprof\": "

/* Set the first four; zero the rest. */
struct gp_destination {
    const char *path; /* as the user gave it */
    bool is_folder;   /* of a trace for each rank; checking clears it for a stream */
    bool is_shared;   /* a folder of logs instead: all else in it stays, and its parents are made */
    const char *option; /* that named it; NULL for -o */

    char *real, *draft;
    bool is_stream; /* a pipe or a device: it is its own draft */
    bool made_folder;
};

/* Refuses a place where the export would harm `input`, which is what the user named as RUN.
 * Call it for each input. */
GP_NODISCARD bool gp_destination_check(struct gp_destination *to, const char *input,
                                       struct gp_error *err);

/* Makes the draft: an empty file, or an empty folder to be filled with files. */
GP_NODISCARD bool gp_destination_open(struct gp_destination *to, struct gp_error *err);

/* A signal has asked the process to end, so there is no point in writing on. */
bool gp_destination_is_abandoned(void);

GP_NODISCARD bool gp_destination_commit(struct gp_destination *to, struct gp_error *err);

/* Removes a draft that was not committed. If a signal came meanwhile, it now ends the process. */
void gp_destination_close(struct gp_destination *to);

/* Records that the destination cannot be written, and gives false. */
bool gp_destination_fail(const struct gp_destination *to, const char *cause, struct gp_error *err);

bool gp_path_ends_with(const char *path, const char *suffix);

#endif
