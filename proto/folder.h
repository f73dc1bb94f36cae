/* The layout of a run folder, which a spool shares. See docs/format.md. */
#ifndef GP_PROTO_FOLDER_H
#define GP_PROTO_FOLDER_H

#include "proto/array.h"

enum {
    GP_FORMAT_VERSION = 1
};

#define GP_FOLDER_MANIFEST "manifest"
#define GP_FOLDER_SOURCES "sources"
#define GP_FOLDER_CLAIM "claim"     /* which job the folder belongs to */
#define GP_FOLDER_CONTACT "contact" /* the aggregator's addresses, while it runs */
#define GP_FOLDER_KEY "key"         /* its key, likewise */
#define GP_FOLDER_LOG "log"         /* its complaints, if it has any */

/* The claim of an aggregator that was started by hand, which any job may join. */
#define GP_FOLDER_ANY_JOB "any"

/* What a source's file would hold. */
struct gp_source_image {
    uint64_t id;
    gp_bytes frames;
};
typedef GP_ARRAY(struct gp_source_image) gp_source_images;

/* Makes a new or empty folder a run of these sources, or leaves it as it was. */
GP_NODISCARD bool gp_folder_write(const char *folder, const gp_source_images *sources,
                                  struct gp_error *err);
void gp_source_images_free(gp_source_images *sources);

/* Makes the folder a run. `reference` names the run's clock; a spool gives 0. */
GP_NODISCARD bool gp_folder_create(const char *folder, uint64_t reference, struct gp_error *err);

/* Checks that the folder is a run that this release can read. */
GP_NODISCARD bool gp_folder_open(const char *folder, uint64_t *reference, struct gp_error *err);

/* Adds the ids of the folder's sources to `ids`, in order. */
GP_NODISCARD bool gp_folder_list_sources(const char *folder, gp_numbers *ids, struct gp_error *err);

char *gp_folder_source_path(const char *folder, uint64_t id);
bool gp_folder_has(const char *folder, const char *name);
bool gp_folder_is_run(const char *folder); /* even one that is only claimed */
bool gp_folder_is_empty(const char *folder);
void gp_folder_remove(const char *folder, const char *name);

/* Tries to claim the folder for a job, by exclusive creation. *won is false if a claim exists. */
GP_NODISCARD bool gp_folder_claim(const char *folder, const char *job, bool *won,
                                  struct gp_error *err);

/* Shows readers that an aggregator is at work, for as long as the descriptor that this returns
 * stays open. -1 if it cannot; readers then go by the contact alone. */
int gp_folder_hold(const char *folder);

/* It has a contact, and the aggregator that wrote it is not known to have died. */
bool gp_folder_is_live(const char *folder);

/* The text of one of the folder's small files, or NULL. The caller frees it. */
char *gp_folder_read(const char *folder, const char *name);

#endif
