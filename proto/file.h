/* Whole files. Errors name the path. */
#ifndef GP_PROTO_FILE_H
#define GP_PROTO_FILE_H

#include <sys/types.h>

#include "proto/array.h"

struct gp_mapping {
    const uint8_t *data;
    size_t size;
};

GP_NODISCARD bool gp_file_map(const char *path, struct gp_mapping *out, struct gp_error *err);
void gp_file_unmap(struct gp_mapping *mapping);

GP_NODISCARD bool gp_file_read_part(const char *path, size_t offset, void *data, size_t size,
                                    struct gp_error *err);

/* Reads the first 64 KiB of a file as text, which the caller frees. */
GP_NODISCARD bool gp_file_read(const char *path, char **text, struct gp_error *err);

/* Writes a file so that readers find all of it or none. */
GP_NODISCARD bool gp_file_publish(const char *path, const char *text, mode_t mode,
                                  struct gp_error *err);

/* Appends all of the data or none of it. Creates the file if need be. */
GP_NODISCARD bool gp_file_append(const char *path, const void *data, size_t size,
                                 struct gp_error *err);

/* Makes a folder and those above it, if they are missing. */
GP_NODISCARD bool gp_file_make_folder(const char *path, struct gp_error *err);

/* The names in a folder, without . and ..; none if it cannot be read. */
gp_strings gp_file_list(const char *folder);

/* Removes a folder that this program has made, with all that is in it. */
void gp_file_remove_tree(const char *folder);

/* The path of something given relative to the folder that holds this program. */
char *gp_file_beside_program(const char *relative);

const char *gp_file_borrow_temporary_folder(void);

#endif
